import dataclasses

import numpy as np
import pytest

from mlcore import masks
from mlcore.composition import dino_colour, features
from mlcore.errors import Refusal
from mlcore.examples import KnownStone, LoadedShot


def train(examples):
    return dino_colour.train(examples, seed=0, progress=lambda done, total: None)


class Described:
    def __init__(self, vector):
        self.vector = vector

    def remembered(self, key, compute):
        return self.vector


def planted(names, signal, seed):
    random = np.random.default_rng(seed)
    return [
        KnownStone(
            [(Described(random.normal(size=40) + signal * (np.arange(40) % 3 == "abc".index(name))), "")], name, n
        )
        for n, name in enumerate(names)
    ]


def test_the_background_does_not_change_the_prediction(stones):
    model = train(stones[:6])
    shot, counts = stones[6].sightings[0]
    noise = np.random.default_rng(0).integers(256, size=shot.pixels().shape, dtype=np.uint8)
    replaced = np.where(masks.decode(counts, shot.height, shot.width)[..., None], shot.pixels(), noise)
    assert model.predict([(LoadedShot(replaced), counts)]) == model.predict([(shot, counts)])
    assert model.predict([(LoadedShot(noise), counts)]) != model.predict([(shot, counts)])


def test_a_class_with_one_patient_is_named_and_left_out():
    examples = planted("aabbc", 3, 0)
    model = train([*examples, dataclasses.replace(examples[-1])])
    assert (model.settings["classes"], model.settings["left_out"]) == (["a", "b"], {"c": 1})
    with pytest.raises(Refusal, match="Patients so far: a 2, b 1"):
        train(examples[:3])


def test_it_is_sure_of_clear_stones_and_not_of_a_specimen_whose_frames_disagree():
    model = train(planted("abc" * 10, 3, 0))
    tested = planted("abc", 3, 1)
    calls = [model.predict(stone.sightings) for stone in tested]
    assert [(call.likeliest, call.is_sure) for call in calls] == [("a", True), ("b", True), ("c", True)]
    assert not model.predict([stone.sightings[0] for stone in tested]).is_sure


def test_with_nothing_to_learn_it_is_not_sure():
    model = train(planted("abc" * 10, 0, 0))
    assert not any(model.predict(stone.sightings).is_sure for stone in planted("abc" * 10, 0, 1))


def test_colours_are_root_shares():
    found = features.colours(np.uint8([[255, 0, 0]] * 3 + [[0, 0, 0]]))
    assert {int(index): float(found[index] ** 2) for index in np.flatnonzero(found)} == pytest.approx(
        {0: 1, 64: 0.25, 79: 0.75, 80: 0.25, 95: 0.75}
    )
