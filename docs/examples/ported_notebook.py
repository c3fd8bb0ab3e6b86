"""A scikit-learn notebook, ported by changing its imports. Run it from the repository root, with shap installed.

To get the original, import the same names from `sklearn.ensemble`, `sklearn.linear_model`, `sklearn.tree` and
`sklearn.model_selection` instead of from `gsml_rs`.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import shap
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import IterativeImputer
from sklearn.inspection import PartialDependenceDisplay
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import export_text, plot_tree

from gsml_rs import (
    DecisionTreeClassifier,
    LogisticRegression,
    RandomForestClassifier,
    RandomForestRegressor,
    train_test_split,
)

# %% Numeric, categorical and text columns become one sparse matrix. A forest imputes the missing ages.
passengers = pd.read_csv("data/titanic.csv").fillna({"Cabin": "", "Embarked": "S"})
passengers["Booking"] = passengers["Ticket"] + " " + passengers["Cabin"]
X_train, X_test, y_train, y_test = train_test_split(
    passengers, passengers["Survived"], train_size=0.75, stratify=passengers["Survived"], random_state=0
)
imputer = IterativeImputer(RandomForestRegressor(20, min_samples_leaf=5, random_state=0), skip_complete=True)
encoder = ColumnTransformer(
    [
        ("numeric", make_pipeline(imputer, StandardScaler()), ["Age", "Fare", "SibSp", "Parch"]),
        ("categorical", OneHotEncoder(handle_unknown="ignore"), ["Sex", "Pclass", "Embarked"]),
        ("text", TfidfVectorizer(min_df=2), "Booking"),
    ],
    verbose_feature_names_out=False,
)

# %% An L1 penalty selects the features, and a parallel grid search tunes the forest.
selector = SelectFromModel(LogisticRegression(l1_ratio=1, C=2, solver="liblinear", random_state=0))
pipeline = make_pipeline(encoder, selector, RandomForestClassifier(50, class_weight="balanced", random_state=0))
grid = {"randomforestclassifier__min_samples_leaf": [1, 4]}
search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=3, n_jobs=-1, error_score="raise").fit(X_train, y_train)
features, forest = search.best_estimator_[:-1], search.best_estimator_[-1]
feature_names = features.get_feature_names_out()
print(search.best_params_, f"{len(feature_names)} features, {len(forest)} trees")

# %% Calibration.
calibrated = CalibratedClassifierCV(search.best_estimator_, cv=3).fit(X_train, y_train)
probabilities = calibrated.predict_proba(X_test)[:, 1]
print(f"ROC AUC {roc_auc_score(y_test, probabilities):.3f}, Brier score {brier_score_loss(y_test, probabilities):.3f}")

# %% A pruned tree, drawn by scikit-learn.
train_matrix = features.transform(X_train)
alphas = DecisionTreeClassifier(random_state=0).cost_complexity_pruning_path(train_matrix, y_train).ccp_alphas
tree = DecisionTreeClassifier(ccp_alpha=alphas[-5], random_state=0).fit(train_matrix, y_train)
plot_tree(tree, feature_names=feature_names, class_names=["died", "survived"], filled=True)
print(export_text(tree, feature_names=feature_names))

# %% SHAP values and partial dependence.
test_matrix = features.transform(X_test).toarray()
explanation = shap.Explainer(forest, feature_names=feature_names)(test_matrix[:50])[..., 1]
top_features = feature_names[np.argsort(-np.abs(explanation.values).mean(axis=0))[:3]]
print("Largest mean SHAP values:", *top_features)
PartialDependenceDisplay.from_estimator(forest, test_matrix, ["Age"], feature_names=feature_names, grid_resolution=20)

if __name__ == "__main__":
    plt.show()
