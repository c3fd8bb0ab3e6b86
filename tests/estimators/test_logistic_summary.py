"""`summary` against statsmodels, and the detection of coefficients without an estimate."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gsml_rs as g
from samples import DATA_DIRECTORY


def assert_matches_statsmodels(summary, result):
    frame, intervals = summary.to_frame(), np.reshape(result.conf_int(1 - summary.confidence), (-1, 2))
    expected = {
        "coefficient": result.params,
        "odds_ratio": np.exp(result.params),
        "standard_error": result.bse,
        "z_score": result.tvalues,
        "p_value": result.pvalues,
        "lower": intervals[:, 0],
        "odds_ratio_upper": np.exp(intervals[:, 1]),
    }
    for field, values in expected.items():
        assert frame[field].to_numpy() == pytest.approx(np.ravel(values, "F"), rel=1e-6, abs=1e-9), field


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("class_count", [2, 3])
def test_summary_matches_statsmodels(classification_data, class_count, fit_intercept, convert):
    X, y = classification_data[0] * [1, 10, 0.1, 100, 1, 1] + 2, classification_data[1] % class_count
    model = g.LogisticRegression(alpha=0, fit_intercept=fit_intercept).fit(convert(X), y)
    reference = (sm.Logit if class_count == 2 else sm.MNLogit)(y, sm.add_constant(X) if fit_intercept else X)
    assert_matches_statsmodels(model.summary(0.9), reference.fit(disp=False, tol=1e-12))


def test_weights_are_frequencies(classification_data):
    X, y, counts = classification_data[0], classification_data[1] % 2, np.arange(600) % 4
    expected = sm.Logit(y.repeat(counts), sm.add_constant(X.repeat(counts, axis=0))).fit(disp=False, tol=1e-12)
    assert_matches_statsmodels(g.LogisticRegression(alpha=0).fit(X, y, counts).summary(), expected)


@pytest.mark.parametrize("sparse_output", [False, True])
def test_a_loaded_pipeline_names_reference_categories_and_time_units(sparse_output, tmp_path):
    table = pd.read_csv(DATA_DIRECTORY / "titanic.csv").dropna(subset=["Age", "Embarked"])
    days = np.random.default_rng(0).integers(18_000, 20_000, len(table))
    X = table[["Age", "Sex", "Embarked"]].assign(Joined=days.astype("M8[D]"))
    encoder = g.DummyEncoder(["Sex", "Embarked"], sparse_output=sparse_output)
    g.save(make_pipeline(encoder, g.LogisticRegression(alpha=0)).fit(X, table["Survived"]), tmp_path / "model")
    summary = g.summarize_coefficients(g.load(tmp_path / "model"))
    design = np.column_stack([X["Age"], days / 365.25, pd.get_dummies(X[["Sex", "Embarked"]], drop_first=True)])
    assert_matches_statsmodels(summary, sm.Logit(table["Survived"].to_numpy(), sm.add_constant(design)).fit(disp=False))
    names = ["(intercept)", "Age", "Joined (per year)", "Sex: male vs female", "Embarked: Q vs C", "Embarked: S vs C"]
    assert [term.name for term in summary.terms] == names
    assert summary.terms[4][1:4] == ("Embarked", "Q", "C")
    assert all(text in str(summary) for text in [*names, "Odds of 1 against 0", "95% lower", "p-value"])


def test_a_scaled_dummy_keeps_its_odds_ratio():
    X, y = pd.DataFrame({"group": list("aaaabbbbbb")}), [0, 0, 0, 1, 0, 0, 1, 1, 1, 1]
    model = make_pipeline(g.DummyEncoder("group"), StandardScaler(), g.LogisticRegression(alpha=0)).fit(X, y)
    term = g.summarize_coefficients(model).terms[1]
    assert (term.odds_ratio, term.standard_error) == pytest.approx((6, (1 / 3 + 1 + 1 / 2 + 1 / 4) ** 0.5))


def test_a_penalized_fit_has_no_standard_errors(classification_data):
    model = g.LogisticRegression(alpha=0).fit(*classification_data).set_params(alpha=1).fit(*classification_data)
    summary = model.summary()
    assert {term.standard_error for term in summary.terms} == {None}
    assert summary.terms[1].odds_ratio == pytest.approx(np.exp(model.coef_[1, 0] - model.coef_[0, 0]))
    assert "alpha=0" in str(summary)
    with pytest.raises(ValueError, match="confidence must be"):
        model.summary(95)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("class_count", [2, 3])
def test_collinear_and_separating_features_are_reported(classification_data, class_count, convert):
    X, y = classification_data[0][:, :3], classification_data[1] % class_count
    expected = g.LogisticRegression(alpha=0).fit(X, y).summary().terms[3]
    with pytest.warns(ConvergenceWarning, match=r"column\(s\) 0, 1, 3 are collinear"):
        model = g.LogisticRegression(alpha=0).fit(convert(np.column_stack([X, X[:, 0] - 2 * X[:, 1]])), y)
    summary = model.summary()
    assert (summary.collinear_features, summary.separating_features) == (("x0", "x1", "x3"), ())
    assert summary.terms[1].standard_error is None
    assert summary.terms[3].standard_error == pytest.approx(expected.standard_error, rel=1e-6)

    is_rare = (y == 1) & (np.arange(600) < 30)
    with pytest.warns(ConvergenceWarning, match=r"column\(s\) 3 .*quasi-separation"):
        summary = g.LogisticRegression(alpha=0).fit(convert(np.column_stack([X, is_rare])), y).summary()
    assert (summary.collinear_features, summary.separating_features) == ((), ("x3",))
    assert summary.terms[4].p_value is None
    expected = g.LogisticRegression(alpha=0).fit(X[~is_rare], y[~is_rare]).summary().terms[3]
    assert summary.terms[3].standard_error == pytest.approx(expected.standard_error, rel=1e-5)


def test_an_outlier_is_not_reported_as_separation(classification_data):
    X, y = classification_data[0], (classification_data[1] == 2).astype(int)
    expected = g.LogisticRegression(alpha=0).fit(X, y).summary()
    actual = g.LogisticRegression(alpha=0).fit(np.vstack([X, np.eye(6)[0] * 1e6]), [*y, 1]).summary()
    assert actual.terms[1].standard_error == pytest.approx(expected.terms[1].standard_error, rel=1e-5)
