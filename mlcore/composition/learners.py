"""The six shallow learners, each fitted by its library and kept as plain arrays, since a pickle runs code on load."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_expit, softmax

from mlcore.composition.base import Indices, Numbers, Tensors

_STEEPNESS = 3
"""A patch on an SVM's margin wins that pair with a chance of 95%."""

Settings = dict[str, Any]
Scorer = Callable[[Numbers], Numbers]
"""From features (rows, features) to chances (rows, classes)."""


@dataclass(frozen=True)
class Learner:
    fit: Callable[[Numbers, Indices, Settings, int], Tensors]
    """From rows, their classes, the settings and a seed."""
    scorer: Callable[[Tensors, Settings], Scorer]


def _fit_svm(rows: Numbers, truths: Indices, settings: Settings, seed: int) -> Tensors:
    from sklearn.svm import SVC

    gamma = 1 / (rows.shape[1] * (rows.var(dtype=np.float64) or 1))
    model = SVC(C=settings["cost"], kernel=settings["kernel"], gamma=gamma).fit(rows, truths)
    owners = np.repeat(model.classes_, model.n_support_)
    weights = [
        (owners == first) * model.dual_coef_[second - 1] + (owners == second) * model.dual_coef_[first]
        for first, second in combinations(model.classes_, 2)
    ]
    # With two classes, scikit-learn turns the signs round so that positive means the second.
    sign = -1 if len(weights) == 1 else 1
    return {
        "vectors": model.support_vectors_,
        "weights": sign * np.array(weights),
        "biases": sign * model.intercept_,
        "gamma": np.array([gamma]),
    }


def margins(tensors: Tensors, kernel: str, rows: Numbers) -> Numbers:
    """An SVM's margin for each pair of classes, positive for the first."""
    vectors, gamma = tensors["vectors"], tensors["gamma"]
    if kernel == "sigmoid":
        likeness = np.tanh(gamma * rows @ vectors.T)
    else:
        likeness = np.exp(-gamma * cdist(rows, vectors, "sqeuclidean"))
    return likeness @ tensors["weights"].T + tensors["biases"]


def _svm(tensors: Tensors, settings: Settings) -> Scorer:
    count = len(settings["classes"])
    first, second = (np.eye(count)[side] for side in np.triu_indices(count, 1))

    def score(rows: Numbers) -> Numbers:
        """A class's chance is that of winning every one of its pairs."""
        found = _STEEPNESS * margins(tensors, settings["kernel"], rows)
        return softmax(log_expit(found) @ first + log_expit(-found) @ second, axis=1)

    return score


def _fit_mlp(rows: Numbers, truths: Indices, settings: Settings, seed: int) -> Tensors:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    model = MLPClassifier(
        (settings["neurons"],),
        solver="lbfgs",
        alpha=settings["penalty"],
        max_iter=settings["epochs"],
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(rows, truths)
    (hidden, output), (hidden_biases, biases) = model.coefs_, model.intercepts_
    if len(biases) == 1:
        output, biases = np.pad(output, [(0, 0), (1, 0)]), np.pad(biases, (1, 0))
    return {"hidden": hidden, "hidden_biases": hidden_biases, "output": output, "biases": biases}


def _mlp(tensors: Tensors, settings: Settings) -> Scorer:
    def score(rows: Numbers) -> Numbers:
        hidden = (rows @ tensors["hidden"] + tensors["hidden_biases"]).clip(0)
        return softmax(hidden @ tensors["output"] + tensors["biases"], axis=1)

    return score


def _fit_adaboost(rows: Numbers, truths: Indices, settings: Settings, seed: int) -> Tensors:
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.tree import DecisionTreeClassifier

    model = AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=settings["depth"]),
        n_estimators=settings["trees"],
        learning_rate=settings["learning_rate"],
        random_state=seed,
    ).fit(rows, truths)
    ballots = np.eye(model.n_classes_)
    votes = [
        weight * ballots[each.tree_.value[:, 0].argmax(1)]
        for each, weight in zip(model.estimators_, model.estimator_weights_, strict=False)
    ]
    return _flattened(model.estimators_, votes)


def _fit_bagging(rows: Numbers, truths: Indices, settings: Settings, seed: int) -> Tensors:
    """Bagging a random forest's trees is a forest with bootstrapping."""
    return _fit_forest(rows, truths, settings, seed, bootstrap=True)


def _fit_random_forest(rows: Numbers, truths: Indices, settings: Settings, seed: int) -> Tensors:
    limits = {"min_samples_split": settings["split"], "min_samples_leaf": settings["leaf"]}
    return _fit_forest(rows, truths, settings, seed, bootstrap=False, **limits)


def _fit_forest(rows: Numbers, truths: Indices, settings: Settings, seed: int, **options: Any) -> Tensors:
    from sklearn.ensemble import RandomForestClassifier

    model = RandomForestClassifier(settings["trees"], max_depth=settings["depth"], random_state=seed, **options)
    trees = model.fit(rows, truths).estimators_
    return _flattened(trees, [each.tree_.value[:, 0] for each in trees])


def _flattened(estimators: Sequence[Any], votes: Sequence[Numbers]) -> Tensors:
    """The nodes of all the trees in one table. A leaf's children are -1."""
    trees = [each.tree_ for each in estimators]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [np.stack([tree.children_left, tree.children_right], axis=1) for tree in trees]
    moved = [np.where(each < 0, -1, each + root) for each, root in zip(children, roots, strict=True)]
    return {
        "roots": roots,
        "children": np.concatenate(moved, dtype=np.int32),
        "features": np.concatenate([tree.feature.clip(0) for tree in trees], dtype=np.int16),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "votes": np.concatenate(votes, dtype=np.float32),
    }


def _trees(tensors: Tensors, settings: Settings) -> Scorer:
    def score(rows: Numbers) -> Numbers:
        nodes = np.tile(tensors["roots"], (len(rows), 1))
        while True:
            goes_right = np.take_along_axis(rows, tensors["features"][nodes], axis=1) > tensors["thresholds"][nodes]
            children = tensors["children"][nodes, goes_right.view(np.int8)]
            if (children < 0).all():
                votes = tensors["votes"][nodes].sum(1, dtype=np.float64)
                return votes / votes.sum(1, keepdims=True)
            nodes = np.where(children < 0, nodes, children)

    return score


def _fit_xgboost(rows: Numbers, truths: Indices, settings: Settings, seed: int) -> Tensors:
    import xgboost

    options = {
        "objective": "multi:softprob",
        "num_class": len(settings["classes"]),
        "booster": "gbtree",
        "base_score": 0.5,
        "eta": settings["learning_rate"],
        "gamma": settings["gamma"],
        "max_depth": settings["depth"],
        "seed": seed,
        # The tables are small, and a second OpenMP pool beside torch's costs more than it gains.
        "nthread": 1,
    }
    booster = xgboost.train(options, xgboost.DMatrix(rows, truths, nthread=1), settings["trees"])
    return {"json": np.frombuffer(booster.save_raw("json"), np.uint8)}


def _xgboost(tensors: Tensors, settings: Settings) -> Scorer:
    import xgboost

    return xgboost.Booster({"nthread": 1}, model_file=bytearray(tensors["json"])).inplace_predict


SVM = Learner(_fit_svm, _svm)
MLP = Learner(_fit_mlp, _mlp)
ADABOOST = Learner(_fit_adaboost, _trees)
BAGGING = Learner(_fit_bagging, _trees)
FOREST = Learner(_fit_random_forest, _trees)
XGBOOST = Learner(_fit_xgboost, _xgboost)
