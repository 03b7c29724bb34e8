import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mlcore import masks
from mlcore.clicks.lessons import prefill
from mlcore.evaluation import clicks
from mlcore.examples import LoadedShot, TracedFrame, TracedShape
from mlcore.sam import simulation


def box(left, top, right, bottom):
    mask = np.zeros((60, 100), bool)
    mask[top:bottom, left:right] = True
    return mask


@given(arrays(bool, (7, 11)), arrays(bool, (7, 11)), st.sampled_from("CF"), st.none() | st.integers(0, 9))
def test_a_click_lands_on_an_error_and_says_the_truth(truth, mask, order, seed):
    assume((truth != mask).any())
    random = None if seed is None else np.random.default_rng(seed)
    x, y, include = simulation.next_click(np.asarray(truth, order=order), np.asarray(mask, order=order), random)
    assert truth[int(y), int(x)] == include != mask[int(y), int(x)]


def test_it_goes_deepest_into_the_thicker_error():
    assert simulation.next_click(box(70, 10, 91, 31), box(0, 50, 100, 60)) == (80.5, 20.5, True)
    assert simulation.next_click(box(0, 50, 100, 60), box(70, 10, 91, 31)) == (80.5, 20.5, False)


def test_counting_starts_at_no_click_and_gives_up_after_twenty():
    truth, wrong = box(10, 10, 50, 50), box(10, 10, 50, 40)

    def needed(enough, start=None):
        def answer(points, _):
            return truth if len(points) >= enough else wrong

        return simulation.clicks_needed(simulation.trace(answer, truth, start))

    assert [needed(1), needed(20), needed(21), needed(3, box(10, 10, 50, 46))] == [1, 20, simulation.FAILED, 0]


def test_simulated_prefills_range_from_good_to_poor():
    random, truth = np.random.default_rng(0), np.pad(np.ones((50, 30), bool), ((20, 58), (70, 28)))
    poor, usual, good = np.quantile([simulation.iou(prefill(truth, random), truth) for _ in range(60)], [0.1, 0.5, 0.9])
    assert poor < 0.7 < usual < 0.9
    assert good > 0.85


def test_shapes_that_need_zooming_or_lie_off_the_field_are_left_out():
    shot = LoadedShot(np.zeros((60, 100, 3), np.uint8), (0, 0, 80, 60))
    shapes = enumerate(map(masks.encode, [box(5, 5, 7, 7), box(5, 5, 9, 9), box(85, 5, 99, 50)]))
    assert [shape.label for shape in clicks.clickable([TracedFrame(shot, {}, 1, list(shapes))])] == [1]


def test_a_sample_reaches_rare_labels_and_every_patient():
    pairs = [(1, 1)] * 9 + [(1, 2), (1, 3), (2, 1)]
    sample = clicks.spread([TracedShape(None, label, "", patient) for label, patient in pairs], 4)
    assert sorted((shape.label, shape.patient) for shape in sample) == [(1, 1), (1, 2), (1, 3), (2, 1)]


def test_a_failure_counts_as_twenty_clicks():
    shapes = [TracedShape(None, 1, "", patient) for patient in range(3)]
    found = clicks.score(shapes, [1, 2, 3], [simulation.FAILED, 20, 2])
    assert [found[name]["value"] for name in ("clicks", "stock_clicks", "saved")] == [2, 14, 12]
    assert (found["failures"], found["stock_failures"]) == (0, 1)
    assert clicks.score(shapes[:2], [1, 1], [2, 2]) is None
