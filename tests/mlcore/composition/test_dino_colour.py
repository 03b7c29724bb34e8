import numpy as np
import pytest

from mlcore import masks
from mlcore.composition import baselines, dino_colour, features
from mlcore.composition.base import deal
from mlcore.examples import KnownStone, LoadedShot, Sighting


def train(examples):
    return dino_colour.train(examples, seed=0, progress=lambda done, total: None)


class Described:
    def __init__(self, vector):
        self.vector = vector

    def remembered(self, key, compute):
        return self.vector


@pytest.fixture
def short_descriptions(monkeypatch):
    monkeypatch.setattr(features, "PARTS", (30, 30, features.COLOURS))


def planted(names, signal, seed, frames=1):
    """A stone's frames are nearly alike, as real ones are, so a model that met its patient would know it."""
    random, width, stones = np.random.default_rng(seed), sum(features.PARTS), []
    for patient, name in enumerate(names):
        look = random.normal(size=width) + signal * (np.arange(width) % 3 == "abc".index(name))
        sightings = [Sighting(Described(look + 0.2 * random.normal(size=width)), "") for _ in range(frames)]
        stones.append(KnownStone(sightings, name, patient))
    return stones


def cross_validated(stones):
    dealt, calls = deal(stones, 5, 0), {}
    for fold in range(5):
        model = train([stone for stone, own in zip(stones, dealt, strict=True) if own != fold])
        calls |= {index: model.predict(stones[index].sightings) for index in np.flatnonzero(dealt == fold)}
    return [(calls[index], stone.composition) for index, stone in enumerate(stones)]


def test_shuffled_labels_score_at_chance_and_are_not_sure(short_descriptions):
    stones = planted("abc" * 30, 1, 0, frames=3)
    assert np.mean([call.likeliest == truth for call, truth in cross_validated(stones)]) > 0.95
    names = np.random.default_rng(0).permutation([stone.composition for stone in stones]).tolist()
    shuffled = cross_validated(
        [KnownStone(each.sightings, name, each.patient) for each, name in zip(stones, names, strict=True)]
    )
    # Two and a half standard errors round a third.
    assert 0.21 < np.mean([call.likeliest == truth for call, truth in shuffled]) < 0.46
    assert np.mean([call.is_sure for call, _ in shuffled]) < 0.05


def test_confidence_matches_the_share_that_is_right(short_descriptions):
    model = train(planted("abc" * 40, 0.35, 0))
    calls = [(model.predict(stone.sightings), stone.composition) for stone in planted("abc" * 200, 0.35, 1)]
    right = np.mean([call.likeliest == truth for call, truth in calls])
    assert 0.5 < right < 0.9
    assert np.mean([call.confidence for call, _ in calls]) == pytest.approx(right, abs=0.08)


def test_it_is_sure_of_clear_stones_and_not_of_a_specimen_whose_frames_disagree(short_descriptions):
    model = train(planted("abc" * 10, 3, 0))
    tested = planted("abc", 3, 1)
    calls = [model.predict(stone.sightings) for stone in tested]
    assert [(call.likeliest, call.is_sure) for call in calls] == [("a", True), ("b", True), ("c", True)]
    assert not model.predict([stone.sightings[0] for stone in tested]).is_sure


def test_the_closed_form_equals_fitting_without_the_patient():
    random = np.random.default_rng(0)
    rows, targets, importance = random.normal(size=(12, 5)), random.normal(size=(12, 3)), random.uniform(0.5, 2, 12)
    patients = np.arange(12) // 3
    penalty, _, unseen = next(dino_colour.ridges(rows, targets, importance, patients))
    inputs = np.c_[rows, np.ones(12)]
    weighed = inputs[3:].T * importance[3:]
    weights = np.linalg.solve(weighed @ inputs[3:] + penalty * np.eye(6), weighed @ targets[3:])
    assert unseen[:3] == pytest.approx(inputs[:3] @ weights)


def test_folds_keep_patients_whole_and_share_out_classes():
    stones = [KnownStone([], name, patient) for patient, name in enumerate("aaaaabbbbbbbbbb") for _ in range(2)]
    dealt = deal(stones, 5, 1)
    assert (dealt[::2] == dealt[1::2]).all()
    assert (np.bincount(dealt[:10]).tolist(), np.bincount(dealt[10:]).tolist()) == ([2] * 5, [4] * 5)


def test_a_description_has_the_stated_parts(specimens):
    assert features.describe(specimens[0].sightings[0]).shape == (sum(features.PARTS),)


def test_colours_are_root_shares():
    found = features.colours(np.uint8([[255, 0, 0]] * 3 + [[0, 0, 0]]))
    assert {int(index): float(found[index] ** 2) for index in np.flatnonzero(found)} == pytest.approx(
        {0: 1, 64: 0.25, 79: 0.75, 80: 0.25, 95: 0.75}
    )


def test_the_map_lights_the_part_that_looks_like_the_class(specimens):
    model = train(specimens[:6])
    mask, picture = np.zeros((60, 100), bool), np.zeros((60, 100, 3), np.uint8)
    mask[10:50, 10:90] = True
    for left, stone in zip((10, 50), specimens[6:], strict=True):
        shot, counts, _ = stone.sightings[0]
        row, column = np.argwhere(masks.decode(counts, 240, 320)).mean(0).astype(int)
        picture[10:50, left : left + 40] = shot.pixels()[row - 20 : row + 20, column - 20 : column + 20]
    sighting = Sighting(LoadedShot(picture), masks.encode(mask))
    dark, orange = (model.saliency(sighting, name) for name in ("whewellite", "uric acid"))
    assert dark[:, :50].sum() > 3 * dark[:, 50:].sum()
    assert orange[:, 50:].sum() > 3 * orange[:, :50].sum()


def test_the_baselines_see_the_class_counts_the_scope_and_the_background_but_never_the_stone(monkeypatch):
    monkeypatch.setattr(features, "_texture", lambda stone, mask: np.zeros(sum(features.PARTS[:2]), np.float32))
    red, green, mask = (200, 0, 0), (0, 200, 0), np.pad(np.ones((10, 10), bool), 10)

    def stone(name, patient, scope, background, inside, mask=mask):
        picture = np.where(mask[..., None], np.uint8(inside), np.uint8(background))
        return KnownStone([Sighting(LoadedShot(picture), masks.encode(mask))], name, patient, scope)

    training = [stone("x", n, "A", red, red) for n in range(3)] + [stone("y", n, "B", green, green) for n in (3, 4)]
    callers = baselines.train(training, seed=0, progress=lambda done, total: None)

    def answers(tested):
        return [caller(tested).likeliest for caller in callers.values()]

    assert list(callers) == list(baselines.TITLES)
    assert answers(stone("x", 9, "B", red, green)) == ["x", "y", "x"]
    assert answers(stone("x", 9, "C", green, red)) == ["x", "x", "y"]
    assert callers["commonest_class"](training[0]).chances == {"x": 0.6, "y": 0.4}
    assert callers["background_only"](stone("x", 9, "", red, red, np.ones((30, 30), bool))).chances
