"""What every composition recipe must do."""

import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from mlcore import masks, recipes
from mlcore.errors import Refusal

QUICK = {"trees": 10, "neurons": 10, "patches_per_frame": 2, "blank_background": True}
DEEP = {"patches_per_frame": 2, "augment": False, "learning_rate": 3e-3}
# AlexNet's weights are not on the hub: test_frozen.py has its tests.
NAMES = [name for name, each in recipes.RECIPES.items() if each.task == recipes.COMPOSITION and name != "alexnet"]


class Subject:
    def __init__(self, name, specimens):
        recipe = recipes.recipe(name)
        declared = {setting.name for setting in recipe.settings}
        self.trainer, self.examples, self.unseen = recipe.trainer, specimens[:6], specimens[6:]
        self.settings = {key: value for key, value in QUICK.items() if key in declared}
        self.settings |= DEEP if "augment" in declared else {}
        self.reports = []
        self.model = self.train(progress=lambda *report: self.reports.append(report))

    def train(self, examples=None, progress=lambda done, total: None, **settings):
        examples = self.examples if examples is None else examples
        return self.trainer.train(examples, seed=3, progress=progress, settings=self.settings | settings)


@pytest.fixture(scope="module", params=NAMES)
def subject(request, specimens):
    return Subject(request.param, specimens)


def test_it_is_right_on_unseen_patients_with_chances_that_sum_to_one(subject):
    for stone in subject.unseen:
        call = subject.model.predict(iter(stone.sightings))
        assert call.likeliest == stone.composition
        assert list(call.chances) == ["uric acid", "whewellite"]
        assert (sum(call.chances.values()), call.chances[call.likeliest]) == pytest.approx((1, call.confidence))


def test_it_is_stored_as_safetensors_and_json_and_answers_the_same_when_loaded(subject):
    stored, sightings = subject.model.dump(), subject.unseen[0].sightings
    assert safetensors.numpy.load(stored)
    loaded = subject.trainer.load(stored, json.loads(json.dumps(subject.model.settings)))
    assert loaded.predict(sightings).chances == pytest.approx(subject.model.predict(sightings).chances)
    assert subject.train().dump() == stored


def test_it_reports_progress_to_the_end_and_can_be_stopped(subject):
    assert subject.reports == sorted(subject.reports)
    assert subject.reports[-1][0] == subject.reports[-1][1]
    with pytest.raises(ZeroDivisionError):
        subject.train(progress=lambda done, total: 1 / 0)


def test_the_background_does_not_change_the_prediction(subject, on_noise):
    sighting = subject.unseen[0].sightings[0]
    assert subject.model.predict([on_noise(sighting)]) == subject.model.predict([sighting])


def test_the_vote_over_time_agrees_with_single_and_pooled_calls(subject):
    sightings = [*subject.unseen[0].sightings, subject.unseen[1].sightings[0]]
    predict = subject.model.predict
    expected = [(predict([each]), predict(sightings[:end])) for end, each in enumerate(sightings, 1)]
    assert list(subject.model.follow(iter(sightings))) == expected
    assert not predict([]).is_sure


def test_saliency_lies_on_the_stone_and_descriptors_have_unit_length(subject):
    stone = subject.unseen[1]
    sighting = stone.sightings[0]
    heat = subject.model.saliency(sighting, stone.composition)
    assert (heat.dtype, heat.shape, heat.min(), heat.max()) == (np.float32, (240, 320), 0, 1)
    assert not heat[~masks.decode(sighting.counts, 240, 320)].any()
    assert np.linalg.norm(subject.model.descriptor(sighting)) == pytest.approx(1)
    with pytest.raises(Refusal, match="not learnt cystine"):
        subject.model.saliency(sighting, "cystine")


def test_a_stone_of_one_pixel_gets_an_answer(subject):
    speck = np.zeros((240, 320), bool)
    speck[100, 100] = True
    sighting = subject.unseen[0].sightings[0]._replace(counts=masks.encode(speck))
    assert sum(subject.model.predict([sighting]).chances.values()) == pytest.approx(1)
    assert np.isfinite(subject.model.descriptor(sighting)).all()
    assert np.isfinite(subject.model.saliency(sighting, "whewellite")).all()


def test_a_model_of_one_view_learns_from_and_trusts_that_view_alone(subject):
    model = subject.train(view="surface")
    assert (
        model.dump()
        == subject.train(
            [replace(each, sightings=each.sightings[:1]) for each in subject.examples], view="surface"
        ).dump()
    )
    surface, section = subject.unseen[0].sightings
    assert model.predict([surface, section]) == model.predict([surface])
    assert not model.predict([section]).is_sure


def test_too_few_patients_are_named(subject):
    lone = replace(subject.unseen[0], composition="cystine")
    assert subject.train([*subject.examples, lone, lone]).settings["left_out"] == {"cystine": 1}
    with pytest.raises(Refusal, match="Patients in each class so far: 2, 1"):
        subject.train(subject.examples[:3])
    with pytest.raises(Refusal, match="needs"):
        subject.train([])
    with pytest.raises(Refusal, match="marked as section"):
        subject.train([replace(each, sightings=each.sightings[:1]) for each in subject.examples], view="section")
    with pytest.raises(Refusal, match="view must be one of"):
        subject.train(view="side")
