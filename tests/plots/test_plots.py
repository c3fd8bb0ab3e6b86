"""The matplotlib plots."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import gsml_rs as g
from gsml_rs import extras, plots
from samples import make_estimators, make_mixed_dataset, make_mixed_regression_dataset

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")
X, Y = make_mixed_dataset()


@pytest.fixture
def ax():
    return Figure().subplots()


def test_importance_plot_does_not_parse_mathtext(ax):
    assert plots.plot_importances([0.1, 0.7, 0.2], ["a", r"$\oops$", "c"], top=2, ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert [bar.get_width() for bar in ax.patches] == [0.7, 0.2]
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"$\oops$", "c"]


def test_confusion_matrix(ax):
    plots.plot_confusion_matrix(list("aaab"), list("abbb"), ax=ax)
    assert {text.get_position(): text.get_text() for text in ax.texts} == {(0, 0): "1", (1, 0): "2", (1, 1): "1"}


def test_prediction_and_residual_plots(ax):
    actual, predicted = [1, 5, 3, 4, 9], [2, 2, 3, 6, 8]
    plots.plot_predictions(actual, predicted, ax=ax)
    assert ax.lines[0].get_xydata().T.tolist() == [actual, predicted]
    plots.plot_residuals(actual, predicted, max_points=3, ax=ax)
    assert ax.lines[2].get_xydata().tolist() == [[6, -2], [3, 0], [2, 3]]
    assert ax.get_title() == "Residuals: 3 of 5 rows"
    with pytest.raises(ValueError, match=r"got \(5,\) and \(1,\)"):
        plots.plot_residuals(actual, [1], ax=ax)


def test_tree_plot(ax):
    plots.plot_tree(g.DecisionTreeClassifier().fit([[1], [2], [3], [4]], list("abbb")), ax=ax)
    expected = {"all rows\nb (75%)", "x0 <= 1.5000\na (100%) · 25.0% of all", "x0 > 1.5000\nb (100%) · 75.0% of all"}
    assert {text.get_text() for text in ax.texts} == expected


def test_regression_tree_plot(ax):
    plots.plot_tree(g.DecisionTreeRegressor().fit([[1], [2], [3], [4]], [0, 2, 2, 2]), ax=ax)
    expected = {"all rows\n1.5", "x0 <= 1.5000\n0 · 25.0% of all", "x0 > 1.5000\n2 · 75.0% of all"}
    assert {text.get_text() for text in ax.texts} == expected


def test_the_plotted_mean_of_large_targets_is_finite(ax):
    plots.plot_tree(g.DecisionTreeRegressor().fit([[1], [2], [3]], [1.7e308, 1.5e308, 1.3e308]), max_depth=0, ax=ax)
    assert ax.texts[0].get_text() == "all rows\n1.5e+308 …"


def test_regression_forest_plots(ax):
    X, y = make_mixed_regression_dataset()
    forest = g.RandomForestRegressor(3).fit(X, y)
    expected = [g.RandomForestRegressor(count, oob_score=True).fit(X, y).oob_score_ for count in (1, 2, 3)]
    assert list(plots.plot_oob_accuracy(forest, X, y, ax=ax).lines[-1].get_ydata()) == expected
    assert ax.get_ylabel() == "R²"
    plots.plot_importances(forest.oob_permutation_importances(X, y), ax=ax)
    assert ax.get_xlabel() == "increase in mean squared error"


def test_loss_oob_and_depth_curves(ax):
    logistic, forest = make_estimators()["logistic_pipeline"].fit(X, Y), g.RandomForestClassifier(5).fit(X, Y)
    assert np.array_equal(plots.plot_loss_curve(logistic, ax=ax).lines[-1].get_ydata(), logistic[-1].losses_)
    expected = [g.RandomForestClassifier(n, oob_score=True).fit(X, Y).oob_score_ for n in range(1, 6)]
    assert list(plots.plot_oob_accuracy(forest, X, Y, ax=ax).lines[-1].get_ydata()) == expected
    plots.plot_accuracy_by_depth(g.DecisionTreeClassifier(), X, Y, X[:30], Y[:30], depths=[2], ax=ax)
    assert ax.lines[-1].get_ydata() == [g.DecisionTreeClassifier(max_depth=2).fit(X, Y).score(X[:30], Y[:30])]


def test_a_missing_optional_dependency_names_its_extra():
    with pytest.raises(ImportError, match='"plot" extra'):
        extras.require_optional_dependency("no_such_module", "plot")
