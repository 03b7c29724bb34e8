"""What every segmentation recipe must do, with real weights and the smallest settings that still learn."""

import json

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
import torch

from mlcore import masks, recipes, synthetic
from mlcore.errors import Refusal
from mlcore.examples import LoadedShot, TracedFrame
from mlcore.segmentation import fast, glance
from mlcore.selection.disagreement import PASSES
from mlcore.settings import chosen

QUICK = {
    "fast": {"steps": 30, "batch": 2},
    "urosam": {"steps": 30, "batch": 2},
    "unet-resnet34": {"steps": 30, "batch": 2, "height": 64, "width": 96, "augmentation": 0, "learning_rate": 0.003},
    "thorough": {"steps": 25, "batch": 2, "side": 64, "augmentation": 0, "learning_rate": 0.01, "encoder_rate": 0.003},
}
STONE, SELDOM, NEVER_SEEN = 7, 9, 11
CROP = (20, 10, 300, 230)


@pytest.fixture(scope="module")
def frames():
    """The second label lies on the first, and only one of the three training frames says so."""
    made = []
    for patient in range(4):
        scene = synthetic.scene(2 * patient)
        traced = {STONE: masks.encode(scene.mask()), NEVER_SEEN: masks.union([], 240, 320)}
        if patient in (0, 3):
            traced[SELDOM] = traced[STONE]
        made.append(TracedFrame(LoadedShot(scene.picture, CROP), traced, patient))
    return made


@pytest.fixture(
    scope="module", params=[name for name, each in recipes.RECIPES.items() if each.judged_as == "segmentation"]
)
def recipe(request):
    return recipes.recipe(request.param)


@pytest.fixture(scope="module")
def model(recipe, frames):
    return recipe.trainer.train(frames[:3], seed=3, progress=lambda done, total: None, settings=QUICK[recipe.name])


def dice(first, second):
    return masks.dice(*masks.overlap([first], [second], 240, 320))


def test_a_later_retrain_reads_the_stored_thumbnail_map_and_no_pixels(frames, monkeypatch):
    model = fast.train(frames[:1], seed=0, progress=lambda done, total: None, settings={"steps": 1})
    seen = model.inputs(frames[0].shot)[-1]
    monkeypatch.setattr(LoadedShot, "pixels", lambda shot: pytest.fail("the frame was read again"))
    assert torch.equal(glance.kept(frames[0].shot, model.placement(frames[0].shot)), seen)
    model.lesson(frames[0])


def test_it_outlines_each_label_on_an_unseen_patient_though_most_frames_leave_one_unknown(model, frames):
    found = model.predict(frames[3].shot).masks
    assert found.keys() == {STONE, SELDOM}
    assert min(dice(frames[3].masks[label], found[label]) for label in found) > 0.8


def test_it_is_stored_as_safetensors_and_json_and_answers_the_same_when_loaded(recipe, model, frames):
    stored = model.dump()
    assert safetensors.numpy.load(stored)
    loaded = recipe.trainer.load(stored, json.loads(json.dumps(model.settings)))
    assert loaded.predict(frames[3].shot) == model.predict(frames[3].shot)


def test_it_is_most_unsure_at_the_edge_and_says_so_the_same_way_twice(model, frames):
    shot = frames[3].shot
    survey = model.survey(shot, passes=PASSES)
    assert survey.outline == model.predict(shot)
    assert 0 < survey.disagreement == model.survey(shot, passes=PASSES).disagreement < 1
    assert 0 < survey.entropy <= survey.map.mean() + 1e-3 < 1
    share = model.placement(shot).shrink(masks.decode(frames[3].masks[STONE], 240, 320), len(survey.map))
    assert survey.map[(share > 0) & (share < 1)].mean() > survey.map.mean()


def test_its_onnx_graph_gives_the_networks_answer_from_a_picture(model, frames):
    shot = frames[3].shot
    session = onnxruntime.InferenceSession(model.to_onnx())
    shape = tuple(session.get_inputs()[0].shape)
    assert str(shape) in model.onnx_usage
    inputs = model.inputs(shot)
    picture = inputs[0].numpy() if len(inputs) == 1 else model.placement(shot).picture(shot.pixels())
    [chances] = session.run(["chances"], {"pictures": picture[None]})
    assert str(chances.shape) in model.onnx_usage
    with torch.no_grad():
        expected = model.network(*(each[None].to(model.device) for each in inputs))[0].sigmoid().cpu().numpy()
    assert np.abs(chances - expected).mean() < 0.01


def test_it_says_what_is_wrong_with_its_examples_or_settings(recipe, frames):
    with pytest.raises(Refusal, match="needs"):
        recipe.trainer.train([], seed=0, progress=print)
    with pytest.raises(Refusal, match="dropout must be a number from 0 to"):
        recipe.trainer.train(frames, seed=0, progress=print, settings={"dropout": 2})


def test_it_keeps_its_settings_and_a_search_has_some_to_vary(recipe, model):
    defaults = {setting.name: setting.default for setting in recipe.settings}
    assert chosen(recipe.settings, defaults) == defaults
    assert (defaults | QUICK[recipe.name]).items() <= model.settings.items()
    assert any(setting.searched for setting in recipe.settings)
