import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from mlcore.composition import learners, shallow
from mlcore.settings import chosen


@pytest.fixture(params=[2, 4])
def table(request):
    random, truths = np.random.default_rng(0), np.arange(80) % request.param
    rows, unseen = (random.normal(size=(2, 80, 6)) + np.eye(6)[truths]).astype(np.float32)
    return rows, truths, unseen


def fitted(recipe, table, **settings):
    rows, truths, unseen = table
    settings = chosen(recipe.declared, settings) | {"classes": sorted(set(truths))}
    tensors = recipe.learner.fit(rows, truths, settings, 0)
    return tensors, recipe.learner.scorer(tensors, settings)(unseen)


def test_stored_forests_and_perceptrons_answer_as_scikit_learn_does(table):
    rows, truths, unseen = table
    forest = RandomForestClassifier(
        10, max_depth=50, min_samples_split=5, min_samples_leaf=2, bootstrap=False, random_state=0
    )
    assert fitted(shallow.FOREST, table, trees=10)[1] == pytest.approx(forest.fit(rows, truths).predict_proba(unseen))
    boosted = AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=2), n_estimators=10, learning_rate=0.1, random_state=0
    )
    assert (
        fitted(shallow.ADABOOST, table, trees=10, depth=2)[1].argmax(1) == boosted.fit(rows, truths).predict(unseen)
    ).all()
    perceptron = MLPClassifier((20,), solver="lbfgs", random_state=0).fit(rows, truths)
    assert fitted(shallow.MLP, table, neurons=20)[1] == pytest.approx(perceptron.predict_proba(unseen), abs=1e-4)


@pytest.mark.parametrize("kernel", ["sigmoid", "rbf"])
def test_a_stored_svm_has_scikit_learns_margins(table, kernel):
    rows, truths, unseen = table
    theirs = SVC(C=1.16, kernel=kernel, decision_function_shape="ovo").fit(rows, truths)
    tensors, chances = fitted(shallow.SVM, table, kernel=kernel)
    expected = theirs.decision_function(unseen)
    assert learners.margins(tensors, kernel, unseen) == pytest.approx(
        expected if expected.ndim > 1 else -expected[:, None], abs=1e-4
    )
    assert (chances.argmax(1) == theirs.predict(unseen)).mean() > 0.9


def test_a_pair_is_a_surface_patch_then_a_section_patch_of_the_same_stone():
    def pairs(*seen):
        return shallow.Pairs((view, np.array(values)[:, None]) for view, values in seen).rows(1).tolist()

    assert pairs(("section", [7]), ("surface", [1, 2])) == [[1, 7], [2, 7]]
    assert pairs(("surface", [1, 2])) == pairs(("", [1, 2])) == [[1, 2], [2, 1]]


@pytest.mark.parametrize(("settings", "width"), [({}, 80), ({"view": "section"}, 40), ({"features": "eHSV"}, 60)])
def test_the_number_of_features(specimens, settings, width):
    model = shallow.SVM.train(specimens, seed=0, progress=lambda done, total: None, settings=settings)
    assert model.tensors["vectors"].shape[1] == width


def test_the_search_leaves_bad_settings_for_better_ones(specimens):
    def train(trials):
        settings = {"gamma": 2, "learning_rate": 0.01, "trees": 10, "trials": trials}
        return shallow.XGBOOST.train(specimens, seed=0, progress=lambda done, total: None, settings=settings)

    plain, searched = train(0), train(2)
    assert plain.settings["learning_rate"] == 0.01 < searched.settings["learning_rate"]
    assert searched.predict(specimens[0].sightings).confidence > plain.predict(specimens[0].sightings).confidence + 0.1
