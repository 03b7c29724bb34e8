from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlcore import recipes
from mlcore.evaluation import folds, outlines
from mlcore.evaluation.search import propose
from mlcore.examples import LoadedShot, TracedFrame
from mlcore.settings import Setting, chosen


@given(st.lists(st.sampled_from("abc"), min_size=5, max_size=30), st.integers(2, 5), st.integers(0, 9))
def test_each_patient_is_held_out_once_and_strata_are_even(kinds, count, seed):
    dealt = folds.deal(dict(enumerate(kinds)), count, seed)
    assert all(dealt)
    assert sorted(patient for fold in dealt for patient in fold) == list(range(len(kinds)))
    for kind in "abc":
        shares = [Counter(kinds[patient] for patient in fold)[kind] for fold in dealt]
        assert max(shares) - min(shares) <= 1


def test_a_rare_label_weighs_as_much_as_a_common_one():
    marks = [*(folds.Mark(1, patient, 1) for patient in range(9)), folds.Mark(0, 0, 2)]
    found = folds.pooled(marks)
    assert (folds.mean(marks), found["value"], found["low"], found["high"]) == (0.5, 0.5, 0.5, 1)


def test_the_measures_of_a_known_overlap():
    frames = [TracedFrame(LoadedShot(np.zeros((10, 30, 3), np.uint8), (5, 0, 15, 10)), {}, n) for n in range(3)]
    overlaps = [{1: (40, 20, 10)}] * 3
    found = outlines.report(frames, overlaps, overlaps)[1]
    expected = {"dice": 1 / 3, "iou": 1 / 5, "mean_iou": (1 / 5 + 50 / 90) / 2, "precision": 1 / 2, "recall": 1 / 4}
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    "recipe", [each for each in recipes.RECIPES.values() if each.searched({})], ids=lambda r: r.name
)
def test_every_proposal_is_a_setting_that_the_recipe_takes(recipe):
    tried = []
    for number in range(6):
        values = propose(recipe.searched({}), tried, seed=0)
        assert chosen(recipe.settings, values).items() >= values.items()
        tried.append((values, None if number == 2 else number / 10))
    assert propose(recipe.searched({}), tried[:5], seed=0) == tried[5][0]


def test_the_search_closes_in_on_the_best_value():
    varied, tried = [Setting("x", "X", 0.0, 0, 1, searched=True)], []
    for _ in range(25):
        values = propose(varied, tried, seed=0)
        tried.append((values, 1 - abs(values["x"] - 0.7)))
    # Chance alone would give 0.75.
    assert np.median([score for _, score in tried[4:]]) > 0.85
