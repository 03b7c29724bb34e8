import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlcore import masks
from mlcore.examples import LoadedShot, TracedFrame
from mlcore.media.intake import find_blanking
from mlcore.media.opening import open_media
from mlcore.papillae import agreement
from mlcore.papillae.coverage import Coverage, Scheme, burden, is_high, measure
from mlcore.papillae.proposals import propose
from mlcore.synthetic import Tour, write_video

STONE, PAPILLA, PLAQUE, PLUG = 1, 2, 3, 4
SCHEME = Scheme(PAPILLA, {"plaque": PLAQUE, "plug": PLUG}, [PLAQUE, PLUG], [PAPILLA, PLAQUE, PLUG, STONE])
SIZE = 40, 50


def boxes(*many):
    mask = np.zeros(SIZE, bool)
    for left, top, across, down in many:
        mask[top : top + down, left : left + across] = True
    return mask


def coded(papilla=(5, 5, 40, 25), **others):
    labels = {"stone": STONE, "plaque": PLAQUE, "plug": PLUG}
    drawn = {PAPILLA: boxes(papilla)} | {labels[name]: boxes(*many) for name, many in others.items()}
    return {label: masks.encode(mask) for label, mask in drawn.items()}


def test_counts_and_sizes_by_hand():
    traced = coded(plaque=[(10, 10, 5, 4), (30, 10, 10, 3)], plug=[(14, 10, 2, 5)], stone=[(5, 25, 20, 10)])
    found = measure(traced, SCHEME, *SIZE)
    assert found == Coverage(whole=900, sizes={"plaque": [30, 16], "plug": [10]}, parts=1)
    assert found.percent("plaque") == pytest.approx(100 * 46 / 900)


def test_a_neighbour_at_the_edge_is_left_out_but_a_stone_divides_nothing():
    traced = coded(plaque=[(10, 10, 5, 4), (0, 35, 20, 3)], stone=[(24, 0, 2, 32)])
    traced[PAPILLA] = masks.encode(boxes((5, 5, 40, 25), (0, 34, 40, 6)))
    assert measure(traced, SCHEME, *SIZE) == Coverage(whole=950, sizes={"plaque": [20]}, parts=1)


lesions = st.lists(st.tuples(st.integers(4, 43), st.integers(4, 28), st.integers(2, 6), st.integers(2, 6)), max_size=4)


@given(lesions, lesions)
def test_overlapping_and_exclusive_shapes_give_the_same_coverage(plaques, plugs):
    papilla, plaque, plug, stone = boxes((5, 5, 40, 25)), boxes(*plaques), boxes(*plugs), boxes((0, 0, 9, 9))
    drawn = {PAPILLA: papilla, PLAQUE: plaque, PLUG: plug, STONE: stone}
    objects = masks.flatten([(SCHEME.stack.index(label), label, mask) for label, mask in drawn.items()], *SIZE)
    found = measure({label: masks.encode(mask) for label, mask in drawn.items()}, SCHEME, *SIZE)
    assert found == measure({label: masks.encode(objects == label) for label in drawn}, SCHEME, *SIZE)
    assert found.whole == ((papilla | plaque | plug) & ~stone).sum()
    assert sum(found.sizes["plaque"]) == (plaque & ~plug & ~stone).sum()


def test_a_papilla_that_a_study_has_layered_on_top_does_not_hide_its_plaque():
    upside_down = Scheme(PAPILLA, SCHEME.lesions, SCHEME.on_papilla, [PLAQUE, PLUG, PAPILLA])
    assert measure(coded(plaque=[(10, 10, 5, 4)]), upside_down, *SIZE).percent("plaque") == 2


def test_what_was_not_traced_or_not_seen_is_not_zero():
    assert measure({PLAQUE: masks.encode(boxes((1, 1, 2, 2)))}, SCHEME, *SIZE) is None
    only_plaque = measure(coded(plaque=[]), SCHEME, *SIZE)
    unseen = measure(coded((0, 0, 0, 0), plaque=[(1, 1, 2, 2)]), SCHEME, *SIZE)
    assert (only_plaque.percent("plaque"), only_plaque.percent("plug"), unseen.percent("plaque")) == (0, None, None)
    assert burden([only_plaque, unseen], "plug") is None
    assert burden([only_plaque, unseen], "plaque").papillae == 1


def test_the_mean_weighs_papillae_and_the_pooled_ratio_pixels():
    found = burden([Coverage(100, {"plaque": [6, 4]}, 1), Coverage(900, {"plaque": []}, 1)], "plaque")
    assert (found.mean_percent, found.pooled_percent, found.count, found.largest_percent) == (5, 1, 2, 6)
    assert is_high(found.mean_percent, 5) and is_high(5 - 1e-15, 5) and not is_high(4.999, 5)


def test_agreement_and_recall_by_size():
    shot, small, large = LoadedShot(np.zeros((*SIZE, 3), np.uint8)), (10, 10, 2, 1), (20, 10, 10, 5)
    frames = [TracedFrame(shot, coded(plaque=[small, large]), patient, [(PAPILLA, "")]) for patient in range(3)]
    answers = [coded(plaque=[large], plug=[]), coded(plaque=[large, (0, 35, 5, 5)]), coded((0, 0, 0, 0), plaque=[])]
    [(lesion, found)] = agreement.report(frames, answers, SCHEME, agreement.usual_coverage(frames, SCHEME)).items()
    assert (lesion, found["pairs"], found["no_papilla"]) == ("plaque", [(5.2, 5), (5.2, 5), (5.2, 0)], 1)
    assert (found["error"]["value"], found["bias"]["value"]) == pytest.approx((5.6 / 3, -5.6 / 3))
    assert found["baseline_error"]["value"] == 0
    assert [(size["lesions"], size["found"]) for size in found["sizes"]] == [(3, 0), (0, 0), (0, 0), (3, 2)]
    assert agreement.report(frames[:2], answers[:2], SCHEME, {}) == {}


def test_proposals_are_steady_frames_of_the_papilla_that_was_marked(tmp_path):
    tour = Tour(1, [("left", "upper", 1), ("left", "upper", 2)], width=200, height=160, seconds_each=2)
    shaken = max(range(500, 1500, 100), key=lambda time: tour.shake(time / 1000))
    with open_media(write_video(tmp_path / "tour.mp4", tour, tour.seconds)) as media:
        times = propose(media, find_blanking(media), shaken)
        assert min(propose(media, find_blanking(media), 2000)) >= 2000
        assert max(propose(media, find_blanking(media), 0, neighbours=[400])) <= 200
    assert len(times) > 1 and max(times) < 2000
    assert all(tour.shake(time / 1000) < 0.3 for time in times)
