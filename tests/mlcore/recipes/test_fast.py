import dataclasses
import weakref

import numpy as np
import pytest
import torch

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.examples import LoadedShot, TracedFrame
from mlcore.sam.embedding import Embedding
from mlcore.segmentation import fast
from mlcore.segmentation.network import masked_loss


def quietly(done, total):
    pass


class PlantedShot(LoadedShot):
    """Small feature maps that show two squares outright, so that only the training is under test."""

    def __init__(self, seed, value=1.0):
        super().__init__(np.zeros((96, 200, 3), np.uint8), crop=(120, 16, 184, 80))
        places = np.random.default_rng(seed).integers(0, 10, 4)
        self.fine = np.zeros((32, 16, 16), np.float16)
        self.fine[:16, places[0] : places[0] + 6, places[1] : places[1] + 6] = value
        self.fine[16:, places[2], places[3]] = value

    def truth(self, channel):
        mask = np.zeros((96, 200), bool)
        mask[16:80, 120:184] = (self.fine[channel] != 0).repeat(4, 0).repeat(4, 1)
        return masks.encode(mask)

    def embedding(self):
        return Embedding(self.fine, np.zeros((64, 8, 8), np.float16), np.zeros((256, 4, 4), np.float16))


def test_a_tiny_label_traced_on_few_frames_is_learnt_where_the_rest_leave_it_unknown():
    shots = [PlantedShot(seed) for seed in range(16)]
    examples = [TracedFrame(shot, {1: shot.truth(0)}, 1) for shot in shots[4:]]
    nothing = masks.union([], 96, 200)
    examples += [TracedFrame(shot, {1: shot.truth(0), 2: shot.truth(16), 3: nothing}, 1) for shot in shots[:4]]
    unseen = PlantedShot(99)
    found = fast.train(examples, seed=0, progress=quietly).predict(unseen).masks
    assert found.keys() == {1, 2}
    for label, channel in ((1, 0), (2, 16)):
        assert masks.dice(*masks.overlap([unseen.truth(channel)], [found[label]], 96, 200)) > 0.85


def test_unknown_labels_get_no_gradient_and_empty_ones_do():
    logits = torch.zeros(1, 2, 4, 4, requires_grad=True)
    masked_loss(logits, torch.zeros(1, 2, 4, 4), torch.tensor([[True, False]])).backward()
    assert (logits.grad[0, 0] > 0).all()
    assert not logits.grad[0, 1].any()


def test_a_diverged_run_fails():
    shot = PlantedShot(0, value=np.inf)
    with pytest.raises(Refusal, match="diverged"):
        fast.train([TracedFrame(shot, {1: shot.truth(0)}, 1)], seed=0, progress=quietly)


def test_steps_and_frames_in_memory_are_bounded(monkeypatch):
    monkeypatch.setattr(fast, "_MOST_STEPS", 20)
    monkeypatch.setattr(fast, "_FRAMES_KEPT_AT_512", 5)
    held, counts, prepare = weakref.WeakSet(), [], fast._tensors

    def watched(*arguments):
        tensors = prepare(*arguments)
        held.add(tensors[0])
        return tensors

    monkeypatch.setattr(fast, "_tensors", watched)
    shot = PlantedShot(0)
    example = TracedFrame(shot, {1: shot.truth(0)}, 1)
    fast.train([dataclasses.replace(example) for _ in range(500)], seed=0, progress=lambda *_: counts.append(len(held)))
    assert len(counts) == 20
    assert max(counts) == 5


def test_doubt_is_the_expected_loss_of_dice():
    assert fast.doubt(torch.full((256, 256), 0.01)) == 0
    assert fast.doubt(torch.ones(256, 256)) == 0
    assert fast.doubt(torch.full((256, 256), 0.6)) == pytest.approx(0.25, abs=0.001)
    assert fast.doubt(torch.full((256, 256), 0.4)) > 0.99
