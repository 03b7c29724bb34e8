"""What every recipe must do."""

import json
import subprocess
import sys

import pytest
import safetensors.numpy

from mlcore import masks, recipes
from mlcore.errors import Refusal


class Subject:
    def __init__(self, recipe, stones, traced):
        self.trainer = recipe.trainer
        self.outlines = recipe.task == recipes.SEGMENTATION
        self.examples, self.unseen = (traced[:2], traced[6]) if self.outlines else (stones[:6], stones[6])
        self.reports = []
        self.model = self.train(lambda *report: self.reports.append(report))

    def train(self, progress):
        return self.trainer.train(self.examples, seed=3, progress=progress)

    def answer(self, model):
        return model.predict(self.unseen.shot if self.outlines else self.unseen.sightings)


# The other composition recipes meet the same contract, and more, in tests/mlcore/composition.
NAMES = [
    name for name, each in recipes.RECIPES.items() if each.task == recipes.SEGMENTATION or name in recipes.DEFAULTS
]


@pytest.fixture(scope="module", params=NAMES)
def subject(request, stones, traced):
    return Subject(recipes.recipe(request.param), stones, traced)


def test_it_is_right_on_an_unseen_patient(subject):
    answer, unseen = subject.answer(subject.model), subject.unseen
    if subject.outlines:
        assert masks.dice(*masks.overlap([unseen.masks[7]], [answer.masks[7]], 240, 320)) > 0.8
    else:
        assert answer.likeliest == unseen.composition


def test_it_is_stored_as_safetensors_and_json_and_answers_the_same_when_loaded(subject):
    stored = subject.model.dump()
    assert safetensors.numpy.load(stored)
    loaded = subject.trainer.load(stored, json.loads(json.dumps(subject.model.settings)))
    assert subject.answer(loaded) == subject.answer(subject.model)


def test_the_same_seed_gives_the_same_model(subject):
    assert subject.train(lambda done, total: None).dump() == subject.model.dump()


def test_it_reports_progress_to_the_end_and_can_be_stopped(subject):
    assert subject.reports == sorted(subject.reports)
    assert subject.reports[-1][0] == subject.reports[-1][1]
    with pytest.raises(ZeroDivisionError):
        subject.train(lambda done, total: 1 / 0)


def test_with_no_examples_it_says_what_it_needs(subject):
    with pytest.raises(Refusal, match="needs"):
        subject.trainer.train([], seed=0, progress=lambda done, total: None)


def test_an_unknown_recipe_is_refused_with_the_choices():
    with pytest.raises(Refusal, match="fast"):
        recipes.recipe("fsat")


def test_listing_recipes_does_not_import_torch():
    code = "import sys, mlcore.recipes; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
