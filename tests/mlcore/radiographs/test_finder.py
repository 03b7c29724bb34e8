import json
from functools import partial

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.examples import LoadedShot
from mlcore.radiographs import finder, finding, spots
from mlcore.segmentation import training
from mlcore.synthetic import films

STONE = 4


@pytest.fixture(scope="module")
def model(kubs, traced):
    """No bone is traced."""
    frames = [traced(made, patient) for patient, made in enumerate(kubs[:12])]
    return finder.train(frames, seed=0, progress=lambda done, total: None, settings={"steps": 150, "batch": 4})


def test_with_no_bone_traced_it_finds_stones_of_other_patients_and_beats_brightness(model, kubs, traced):
    ours, theirs = (
        [finding.mark(traced(made), read) for made in kubs[12:]] for read in (model.read, spots.bright_spots)
    )
    assert finding.mean_sensitivity(ours) > max(0.7, finding.mean_sensitivity(theirs))


@pytest.mark.parametrize("place", ["bone", "pelvis"])
def test_stones_over_bone_or_below_the_cut_are_found_on_a_film_of_another_size(model, traced, place):
    marked = [finding.mark(traced(films.kub(seed, 400, 500, [place] * 2)), model.read) for seed in range(50, 54)]
    assert np.mean([is_found for is_found, _ in finding.found(marked)]) > 0.6


def test_likely_candidates_are_the_mask_and_the_map_is_hot_on_them(model, kubs, traced):
    shot = traced(kubs[15]).shot
    survey = model.survey(shot, passes=1)
    mask, covered = masks.decode(survey.outline.masks[STONE], 320, 256), np.zeros((320, 256), bool)
    for each in survey.outline.candidates:
        left, top, right, bottom = each["box"]
        covered[max(0, top - 1) : bottom + 1, max(0, left - 1) : right + 1] |= each["confidence"] >= spots.LIKELY
    assert (mask & kubs[15].mask()).any()
    assert not (mask & ~covered).any()
    assert survey.map[mask[::2, ::2]].mean() > 0.4 > 10 * survey.map.mean()
    assert 0 < survey.outline.doubts[STONE] < 1
    assert 0 < survey.disagreement < 1


def test_it_answers_the_same_when_loaded_and_as_onnx(model, kubs):
    shot = LoadedShot(kubs[15].picture)
    assert finder.load(model.dump(), json.loads(json.dumps(model.settings))).predict(shot) == model.predict(shot)
    padded = np.pad(kubs[15].picture, [(0, 0), (0, 64), (0, 0)])
    [chances] = onnxruntime.InferenceSession(model.to_onnx()).run(None, {"pictures": padded[None]})
    assert np.abs(chances[0, 0] - model.searcher.heat(shot)[STONE]).max() < 0.02


def test_a_resumed_training_ends_as_an_unbroken_one(kubs, traced, keeper, monkeypatch):
    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    train, steps = partial(finder.train, [traced(kubs[0])], seed=0, settings={"steps": 4, "batch": 2}), []
    with pytest.raises(ZeroDivisionError):
        train(progress=lambda done, total: 1 / (2 - done), monitor=keeper)
    resumed = train(progress=lambda done, total: steps.append(done), monitor=keeper)
    assert steps[0] > 1
    assert resumed.dump() == train(progress=lambda done, total: None).dump()


def test_bones_alone_are_refused(kubs, traced):
    with pytest.raises(Refusal, match="at least one approved stone"):
        finder.train([traced(kubs[0], labels=(5, 6))], seed=0, progress=print)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(16, 200), st.floats(0, 0.999), st.floats(0, 0.999))
def test_a_hot_cell_becomes_a_spot_on_the_film_beside_its_pixel(width, height, side, across, down):
    shot = LoadedShot(np.broadcast_to(np.uint8(0), (height, width, 3)))
    point, heat = (int(across * width), int(down * height)), np.zeros((side, side), np.float32)
    heat[spots.cell(shot, side, point)[::-1]] = 0.8
    reading = spots.read(shot, {STONE: heat}, [point])
    [spot] = reading.spots
    assert spot.x < width and spot.y < height
    assert np.abs(np.subtract(spot[:2], point)).max() <= max(width, height) / side + 1
    assert reading.patches == [pytest.approx(0.8)]


def test_two_peaks_are_two_candidates_only_across_a_dip():
    assert spots.peaks(np.array([[0, 0.9, 0.7, 0.8, 0.3, 0.6, 0.6, 0]], np.float32), 9) == [(1, 0), (5, 0)]
