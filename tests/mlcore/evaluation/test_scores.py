import numpy as np
import pytest

from mlcore import masks
from mlcore.evaluation import outlines
from mlcore.evaluation.intervals import estimate
from mlcore.examples import LoadedShot, TracedFrame


def band(left, right):
    mask = np.zeros((10, 64), bool)
    mask[:, left:right] = True
    return masks.encode(mask)


def frame(traced, crop=None):
    return TracedFrame(LoadedShot(np.zeros((10, 64, 3), np.uint8), crop), traced, patient=1)


def test_more_frames_of_the_same_patients_do_not_narrow_the_interval():
    values, patients = [0.2, 0.5, 0.9, 1.0], [1, 2, 3, 4]
    few, many = estimate(values, patients), estimate(values * 50, patients * 50)
    assert few["low"] < few["value"] == pytest.approx(0.65)
    assert (many["low"], many["high"]) == pytest.approx((few["low"], few["high"]))
    assert (many["count"], many["patients"]) == (200, 4)


def test_the_interval_matches_the_standard_error():
    values = np.random.default_rng(1).normal(0, 1, 400)
    found = estimate(values, range(400))
    assert found["high"] - found["low"] == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


def test_the_interval_of_eight_patients_holds_the_truth_nineteen_times_in_twenty():
    """Plain percentiles hold it 87 times in 100."""
    found = [estimate(values, range(8)) for values in np.random.default_rng(0).normal(0, 1, (400, 8))]
    assert np.mean([each["low"] < 0 < each["high"] for each in found]) == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize("patients", [[], [1] * 50, [1, 2] * 25])
def test_too_few_patients_give_no_score(patients):
    assert estimate([1.0] * len(patients), patients) is None


def test_a_label_that_was_not_traced_is_not_compared():
    assert outlines.compare(frame({1: band(0, 4), 3: band(0, 1)}), {1: band(2, 8), 2: band(0, 9)}) == {
        1: (40, 60, 20),
        3: (10, 0, 0),
    }


def test_dice_is_per_frame_and_counts_false_alarms_but_not_empty_frames():
    model = [{1: (1000, 1000, 1000)}, {1: (40, 60, 20)}, {1: (0, 5, 0)}, {1: (0, 0, 0)}, {}]
    found = outlines.score(model, [{1: (10, 10, 1)}] * 5, [1, 2, 3, 4, 5])[1]
    assert found["dice"]["value"] == pytest.approx((1 + 0.4 + 0) / 3)
    assert found["iou"]["value"] == pytest.approx((1 + 0.25 + 0) / 3)
    assert found["dice"]["patients"] == 3
    assert found["baseline_dice"]["value"] == pytest.approx(0.1)


def test_head_to_head_uses_the_same_frames_for_both():
    quiet = [{1: (10, 10, 8)}, {1: (0, 0, 0)}, {1: (0, 0, 0)}]
    noisy = [{1: (10, 10, 9)}, {1: (0, 7, 0)}, {1: (0, 0, 0)}]
    assert outlines.head_to_head(quiet, noisy) == pytest.approx((0.9, 0.45))


def test_one_false_alarm_of_a_label_that_nobody_traced_costs_one_frame():
    old = [{1: (100, 100, 85), 2: (0, 0, 0)}] * 100
    new = [{1: (100, 100, 98), 2: (0, 5 * (place == 0), 0)} for place in range(100)]
    assert outlines.head_to_head(new, old) == pytest.approx((0.985, 0.925))


def test_the_baseline_is_the_usual_place_in_the_field():
    baseline = outlines.AverageMask([frame({1: band(0, 32)}), frame({1: band(0, 32)}), frame({1: band(16, 48)})])
    assert baseline.predict(frame({}, crop=(32, 0, 64, 10)).shot) == {1: band(32, 48)}


def test_a_share_among_thousands_of_patients_has_the_binomial_interval():
    found = estimate([number % 5 > 0 for number in range(10_000)], range(10_000))
    assert [found[end] for end in ("low", "value", "high")] == pytest.approx([0.7922, 0.8, 0.8078], abs=0.001)
