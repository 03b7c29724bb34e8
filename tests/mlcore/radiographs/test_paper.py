import json

import numpy as np
import pytest
import torch

from mlcore import masks
from mlcore.monitor import Monitor
from mlcore.radiographs import classifier, mask_rcnn, paper, patches
from mlcore.radiographs.models import with_only
from mlcore.radiographs.preparation import prepare

ALL = (4, 5, 6)


def prepared(made, contrast="clahe"):
    return prepare(made.film.grey(), made.mask("spine"), made.mask("pelvis"), contrast)


def test_bones_are_masked_the_spine_is_centred_and_the_pelvis_is_cut_off(kubs):
    for made in kubs:
        ready, spine = prepared(made), np.roll(made.mask("spine"), prepared(made).shift, axis=1)
        assert not ready.picture[spine[: len(ready.picture)]].any()
        assert np.median(np.nonzero(spine)[1]) == pytest.approx(127.5, abs=1)
        assert len(ready.picture) == np.nonzero(made.mask("pelvis"))[0].min()
        stones = dict(zip(made.places, (mask for name, mask in made.shapes if name == "stone"), strict=True))
        assert not ready.kept[stones["bone"] | stones["pelvis"]].any()
        shown = prepared(made, "plain").picture[ready.moved(stones["kidney"])]
        assert shown.tolist() == made.picture[..., 0][stones["kidney"]].tolist()


def test_clahe_overexposes_less_than_plain_equalisation(kubs):
    clahe, equalised = (np.mean(prepared(kubs[0], each).picture > 230) for each in ("clahe", "equalised"))
    assert clahe < equalised / 4


def test_a_stray_patch_of_pelvis_on_the_ribs_does_not_move_the_cut(kubs):
    pelvis = kubs[0].mask("pelvis").copy()
    pelvis[:40] = True
    ready = prepare(kubs[0].film.grey(), kubs[0].mask("spine"), pelvis, "clahe")
    assert ready.picture.shape == prepared(kubs[0]).picture.shape


def test_a_film_with_no_bones_stays_whole(kubs):
    none = np.zeros((320, 256), bool)
    assert np.array_equal(prepare(kubs[0].film.grey(), none, none, "plain").picture, kubs[0].picture[..., 0])


def test_the_whole_method_trains_loads_and_gives_no_chance_to_what_it_masks(kubs, traced):
    frames = [traced(made, patient, ALL) for patient, made in enumerate(kubs[:2])]
    quick = {"epochs": 1, "input": 32, "bones": "mask-rcnn", "bone_steps": 1}
    model = paper.train(frames, seed=0, progress=lambda done, total: None, settings=quick)
    model = paper.load(model.dump(), json.loads(json.dumps(model.settings)))
    assert model.predict(frames[0].shot).masks.keys() == set(ALL)
    assert model.classifier.logits(torch.empty(0, 1, 100, 100)).shape == (0,)
    model.bones.predict = lambda shot: frames[0]
    centres, _ = patches.centres(kubs[0].mask(), patches.SIDE)
    reading = model.read(frames[0].shot, centres)
    is_clear = [prepared(kubs[0]).kept[y, x] for x, y in centres]
    assert [chance > 0 for chance in reading.patches] == is_clear
    assert sum(is_clear) == 2
    assert reading.spots
    assert all(prepared(kubs[0]).kept[spot.y, spot.x] for spot in reading.spots)


def test_mask_rcnn_learns_one_instance_for_each_region(kubs, traced):
    [frame] = with_only([traced(kubs[0], labels=ALL)], stones=False)
    found = mask_rcnn.instances(torch.from_numpy(np.stack([kubs[0].mask(name) for name in ("spine", "pelvis")])))
    assert found["labels"].tolist() == [1, 2]
    assert found["boxes"].tolist() == [list(masks.bounds(frame.masks[label], 320, 256)) for label in (5, 6)]


@pytest.fixture
def fit(monkeypatch):
    """Trains a linear stand-in for the ResNet to tell bright from dark. The held-out patches say the opposite."""
    monkeypatch.setattr(classifier, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    layers = lambda *_: torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 4 * 4, 1))  # noqa: E731
    monkeypatch.setattr(classifier, "resnet50", layers)
    noise = torch.randint(100, (4, 160, 160), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
    truths = torch.tensor([1.0, 0, 1, 0])
    training = classifier.Windows(noise + 150 * truths.byte()[:, None, None], truths)

    def run(epochs, monitor=None, progress=lambda done, total: None):
        torch.manual_seed(0)
        made = classifier.Classifier(
            {"epochs": epochs, "batch": 4, "learning_rate": 0.01, "augment": True, "input": 4}, 0
        )
        rate = made.fit(training, training._replace(is_stone=1 - truths), 0, progress, monitor or Monitor())
        return rate, made.logits(training.pixels)

    return run


def test_the_rate_is_halved_after_five_flat_epochs(fit):
    assert [fit(epochs)[0] for epochs in (5, 6, 11)] == [0.01, 0.005, 0.0025]
    assert (fit(30)[1] > 0).tolist() == [True, False, True, False]


def test_a_resumed_training_ends_as_an_unbroken_one(fit, keeper):
    steps = []
    with pytest.raises(ZeroDivisionError):
        fit(14, keeper, lambda done, total: 1 / (9 - done))
    assert torch.equal(fit(14, keeper, lambda done, total: steps.append(done))[1], fit(14)[1])
    assert steps[0] == 9
