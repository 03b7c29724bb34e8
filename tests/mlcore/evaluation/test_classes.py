import json

import numpy as np
import pytest
from sklearn import metrics

from mlcore.evaluation import classes
from mlcore.examples import Call, KnownStone, Sighting


def call(name):
    return Call(name, 1, True, {name: 1})


def test_every_figure_agrees_with_scikit_learn():
    random, names = np.random.default_rng(0), ["COD", "COM", "UA"]
    truths = random.choice(3, 60, p=[0.2, 0.5, 0.3])
    votes = random.integers(1, 4, (60, 3)) + np.eye(3)[truths]
    chances = votes / votes.sum(1, keepdims=True)
    called = chances.argmax(1)
    stones = [KnownStone([], names[truth], index // 2) for index, truth in enumerate(truths)]
    calls = [
        Call(names[row.argmax()], row.max(), bool(row.max() > 0.5), dict(zip(names, row, strict=True)))
        for row in chances
    ]
    found = json.loads(json.dumps(classes.report(stones, calls), allow_nan=False))

    assert found["confusion"] == metrics.confusion_matrix(truths, called).tolist()
    assert found["balanced_accuracy"]["value"] == pytest.approx(metrics.balanced_accuracy_score(truths, called))
    assert found["accuracy_with_oxalates_merged"]["value"] == pytest.approx(np.mean((truths == 2) == (called == 2)))
    assert found["accuracy_when_sure"]["value"] == pytest.approx(np.mean((truths == called)[chances.max(1) > 0.5]))
    for average, ours in ((None, found["by_class"].values()), ("weighted", [found["weighted"]])):
        theirs = [
            *metrics.precision_recall_fscore_support(truths, called, average=average)[:3],
            metrics.roc_auc_score(truths, chances, average=average, multi_class="ovr"),
        ]
        assert np.ravel([[each["value"] for each in row.values()] for row in ours]) == pytest.approx(
            np.transpose(theirs).ravel()
        )
        assert all(each["low"] < each["value"] < each["high"] for row in ours for each in row.values())


def test_more_frames_of_the_same_patients_do_not_narrow_an_interval():
    stones = [KnownStone([], name, patient) for patient, name in enumerate("aaaaabbbbb")]
    calls = [call(name) for name in "aaabbbbbba"]
    once, often = (classes.report(stones * times, calls * times)["weighted"]["f1"] for times in (1, 20))
    assert (often["low"], often["high"], often["patients"]) == pytest.approx((once["low"], once["high"], 10))


def test_what_is_undefined_or_rests_on_too_few_patients_is_none():
    stones = [KnownStone([], name, patient) for patient, name in enumerate("aaabbbc")]
    found = classes.report(stones, [call("a")] * 7)
    assert (found["by_class"]["b"]["precision"], found["by_class"]["b"]["recall"]["value"]) == (None, 0)
    assert set(found["by_class"]["c"].values()) == {None}
    assert found["balanced_accuracy"]["value"] == pytest.approx(1 / 3)
    assert classes.report(stones[:3], [call("a")] * 3)["weighted"]["auc"] is None
    assert classes.report(stones[:2], [call("a")] * 2) is classes.report([], []) is None


@pytest.mark.parametrize(("patients", "low", "is_beaten"), [(3, 0.44, False), (5, 0.57, False), (11, 0.74, True)])
def test_a_few_stones_all_called_right_prove_little(patients, low, is_beaten):
    stones = [KnownStone([Sighting(None, "")], "a", patient) for patient in range(patients)]
    found = classes.assess(stones, lambda stone: call("a"), {"wrong": lambda stone: call("b")})["specimen"]
    rival = found["baselines"]["wrong"]
    assert found["model"]["accuracy"]["low"] == pytest.approx(low, abs=0.005)
    assert found["model"]["by_class"]["a"]["recall"]["low"] == pytest.approx(low, abs=0.005)
    assert rival["report"]["accuracy"]["high"] == pytest.approx(1 - low, abs=0.005)
    assert rival["is_beaten"] is is_beaten


def test_a_baseline_is_beaten_only_when_the_whole_interval_of_the_lead_is_above_zero():
    stones = [KnownStone([Sighting(None, "")] * 2, "ab"[n % 2], n, "AB"[n % 2]) for n in range(20)]
    rivals = {"poor": lambda stone: call("a"), "close": lambda stone: call(stone.composition if stone.patient else "b")}
    found = classes.assess(stones, lambda stone: call(stone.composition), rivals)
    assert {
        name: (each["lead"]["value"], each["is_beaten"]) for name, each in found["specimen"]["baselines"].items()
    } == {
        "poor": (0.5, True),
        "close": (0.05, False),
    }
    assert {name: each["value"] for name, each in found["specimen"]["scopes"]["A"].items()} == {
        "model": 1,
        "poor": 1,
        "close": 0.9,
    }
    assert found["frame"]["model"]["confusion"] == [[20, 0], [0, 20]]
    assert classes.assess([], call, rivals)["frame"]["model"] is None
