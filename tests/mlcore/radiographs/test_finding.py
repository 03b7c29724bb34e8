import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from mlcore import masks
from mlcore.examples import LoadedShot, TracedFrame
from mlcore.radiographs import finding, patches
from mlcore.radiographs.finding import Marked
from mlcore.radiographs.spots import Reading, Spot

FILMS = [
    Marked(1, [0.9, 0.0], [0.8, 0.3, 0.2], [0.9, 0.4], [0.1, 0.6]),
    Marked(2, [0.5], [0.7], [0.8], [0.2]),
    Marked(3, [0.25, 0.15], [], [0.7, 0.6], [0.3, 0.55]),
    Marked(4, [], [0.6], [], [0.05]),
]


def test_sensitivity_is_read_just_before_one_false_alarm_too_many():
    report = finding.report(FILMS)
    curve = {each["false_alarms"]: each["sensitivity"]["value"] for each in report["curve"]}
    assert [curve[rate] for rate in finding.RATES] == pytest.approx([0.2, 0.2, 0.6, 0.8, 0.8])
    assert report["mean_sensitivity"]["value"] == pytest.approx(0.52) == finding.mean_sensitivity(FILMS)
    assert report["sensitivity"]["low"] < 0.6 < report["sensitivity"]["high"]
    assert (report["prefilled"]["value"], report["false_prefills"]["value"]) == (0.4, 0.75)
    assert finding.found(FILMS) == [(True, 1), (False, 1), (True, 2), (True, 3), (False, 3)]


def test_a_model_that_is_sure_of_everything_gains_nothing_from_ties():
    assert finding.mean_sensitivity([Marked(1, [1.0], [1.0] * 9, [], [])]) == 0


def test_patch_scores_agree_with_scikit_learn():
    chances = np.array([chance for film in FILMS for chance in film.positives + film.negatives])
    truths = [truth for film in FILMS for truth in [1] * len(film.positives) + [0] * len(film.negatives)]
    scores, called = finding.report(FILMS)["patches"], chances >= 0.5
    expected = {
        "accuracy": metrics.accuracy_score(truths, called),
        "sensitivity": metrics.recall_score(truths, called),
        "specificity": metrics.recall_score(truths, called, pos_label=0),
        "precision": metrics.precision_score(truths, called),
        "f1": metrics.f1_score(truths, called),
        "auc": metrics.roc_auc_score(truths, chances),
    }
    assert {name: scores[name]["value"] for name in expected} == pytest.approx(expected)
    assert metrics.auc(*zip(*scores["roc"], strict=True)) == pytest.approx(expected["auc"], abs=0.002)


def test_a_baseline_is_not_marked_down_for_its_scale():
    faint = [Marked(patient, [0.1], [], [0.02], [0.01]) for patient in range(3)]
    assert [finding.report(faint, is_baseline=each)["patches"]["f1"]["value"] for each in (False, True)] == [0, 1]


def test_too_few_patients_with_a_stone_give_no_score():
    assert finding.report(FILMS[1:]) is finding.report([]) is finding.mean_sensitivity(FILMS[3:]) is None


def test_a_candidate_counts_only_inside_a_stone_and_is_no_alarm_if_its_label_is_unknown():
    traced = np.zeros((200, 300), bool)
    traced[10:20, 30:40] = traced[150:154, 250:254] = True
    frame = TracedFrame(LoadedShot(np.zeros((200, 300, 3), np.uint8)), {1: masks.encode(traced)}, 7)
    found = [Spot(*each, (0, 0)) for each in [(39, 19, 0.9, 1), (40, 19, 0.8, 1), (5, 5, 0.7, 2), (30, 10, 0.6, 1)]]
    marked = finding.mark(frame, lambda shot, at: Reading(found, None, [float(traced[y, x]) for x, y in at]))
    assert marked == Marked(7, [0.9, 0], [0.8], [1, 1], [0, 0])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(8, 90), st.integers(8, 90), st.integers(0, 99))
def test_patches_are_centred_on_a_stone_or_hold_none(height, width, seed):
    traced = np.random.default_rng(seed).random((height, width)) < 0.004
    positives, negatives = patches.centres(traced, 10)
    assert bool(positives) == traced.any()
    assert all(patches.cut(traced.view(np.uint8), centre, 10)[5, 5] for centre in positives)
    assert not any(patches.cut(traced.view(np.uint8), centre, 10).any() for centre in negatives)
