"""The loop that all recipes share, on small planted feature maps."""

import weakref

import numpy as np
import pytest
import torch

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.examples import LoadedShot, TracedFrame
from mlcore.monitor import Monitor
from mlcore.sam.embedding import Embedding
from mlcore.sam.variants import VARIANTS, Variant
from mlcore.segmentation import batches, fast, training
from mlcore.segmentation.network import Network

exact = pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA's sums come in no fixed order")


@pytest.fixture(autouse=True)
def small_encoder(monkeypatch):
    monkeypatch.setitem(VARIANTS, "planted", Variant("planted", "", "", 128))


class PlantedShot(LoadedShot):
    """Its maps show a square and a dot outright, so that only the training is under test."""

    def __init__(self, seed, value=1.0):
        super().__init__(np.zeros((160, 260, 3), np.uint8), (120, 16, 248, 144), "planted")
        self.places, self.value, self.reads = np.random.default_rng(seed).integers(0, 20, 4), value, 0

    def fine(self):
        fine = np.zeros((32, 32, 32), np.float16)
        fine[:16, self.places[0] : self.places[0] + 12, self.places[1] : self.places[1] + 12] = self.value
        fine[16:, self.places[2], self.places[3]] = self.value
        return fine

    def truth(self, channel):
        mask = np.zeros((160, 260), bool)
        mask[16:144, 120:248] = (self.fine()[channel] != 0).repeat(4, 0).repeat(4, 1)
        return masks.encode(mask)

    def embedding(self):
        self.reads += 1
        return Embedding(self.fine(), np.zeros((64, 16, 16), np.float16), np.zeros((256, 8, 8), np.float16))


class Notebook(Monitor):
    def __init__(self, checkpoint=None):
        self.losses, self.checkpoint = {}, checkpoint

    def loss(self, step, value):
        self.losses[step] = value

    def save(self, data):
        self.checkpoint = data

    def saved(self):
        return self.checkpoint


def squares(count, value=1.0):
    return [TracedFrame(shot := PlantedShot(seed, value), {1: shot.truth(0)}, seed) for seed in range(count)]


def train(examples, progress=lambda done, total: None, monitor=None, seed=0, **settings):
    settings = {"steps": 6, "batch": 4, "dino": False} | settings
    return fast.train(examples, seed=seed, progress=progress, settings=settings, monitor=monitor)


@pytest.fixture
def checkpoint(monkeypatch):
    """Of a run that died at its fourth step."""
    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(training, "_MOST_TIME_SAVING", np.inf)
    notebook = Notebook()
    with pytest.raises(ZeroDivisionError):
        train(squares(5), lambda done, total: 1 / (4 - done), notebook)
    return notebook.checkpoint


def test_a_tiny_label_traced_on_few_frames_is_learnt_where_the_rest_leave_it_unknown():
    examples = squares(16)
    for frame in examples[:4]:
        frame.masks[2] = frame.shot.truth(16)
    unseen = PlantedShot(99)
    found = train(examples, steps=150).predict(unseen).masks
    for label, channel in ((1, 0), (2, 16)):
        assert masks.dice(*masks.overlap([unseen.truth(channel)], [found[label]], 160, 260)) > 0.85


def test_it_reports_every_step_and_a_falling_loss():
    notebook, reports = Notebook(), []
    train(squares(4), lambda *report: reports.append(report), notebook, steps=10)
    assert reports == [(step, 10) for step in notebook.losses] == [(step, 10) for step in range(1, 11)]
    assert notebook.losses[10] < notebook.losses[1]


@exact
def test_the_seed_decides_the_model():
    assert train(squares(3)).dump() == train(squares(3)).dump() != train(squares(3), seed=1).dump()


def test_a_resumed_run_ends_as_an_unbroken_one_does(checkpoint):
    resumed, unbroken = Notebook(checkpoint), Notebook()
    models = [train(squares(5), monitor=monitor) for monitor in (resumed, unbroken)]
    assert resumed.losses == pytest.approx({step: unbroken.losses[step] for step in (5, 6)}, rel=0.05)
    assert torch.cuda.is_available() or models[0].dump() == models[1].dump()


def test_a_checkpoint_of_another_run_or_one_cut_short_is_ignored(checkpoint):
    others = [
        (checkpoint, {"examples": squares(6)[1:]}),
        (checkpoint, {"dropout": 0}),
        (checkpoint, {"seed": 1}),
        (checkpoint[:-999], {}),
    ]
    for saved, changes in others:
        notebook = Notebook(saved)
        with pytest.raises(ZeroDivisionError):
            train(**{"examples": squares(5)} | changes, progress=lambda done, total: 1 / 0, monitor=notebook)
        assert list(notebook.losses) == [1]


@pytest.mark.parametrize("room", [2, 0])
def test_out_of_memory_it_retries_with_smaller_batches_while_it_can(monkeypatch, room):
    sizes, forward = [], Network.forward

    def cramped(self, *maps):
        sizes.append(len(maps[0]))
        if sizes[-1] > room:
            raise torch.OutOfMemoryError
        return forward(self, *maps)

    monkeypatch.setattr(Network, "forward", cramped)
    if room:
        train(squares(3), steps=2, batch=8)
        assert sizes == [8, 4] + [2] * 8
    else:
        with pytest.raises(Refusal, match="Not even one frame"):
            train(squares(3))


def test_a_diverged_run_fails():
    with pytest.raises(Refusal, match="diverged"):
        train(squares(1, np.inf))


def test_of_many_frames_few_are_held_and_only_those_drawn_are_embedded(monkeypatch):
    monkeypatch.setattr(batches, "BYTES_KEPT", 5 * 140_000)
    held, counts, lesson = weakref.WeakSet(), [], fast.Fast.lesson

    def watched(*arguments):
        tensors = lesson(*arguments)
        held.add(tensors[0])
        return tensors

    monkeypatch.setattr(fast.Fast, "lesson", watched)
    examples = squares(300)
    train(examples, lambda done, total: counts.append(len(held)))
    assert max(counts) == 5
    assert sum(frame.shot.reads for frame in examples) <= 6 * 4


@pytest.mark.parametrize(
    ("patients", "frames_each", "labels", "steps"),
    [(20, 1, 1, 150), (400, 1, 1, 1300), (100, 4, 1, 700), (100, 4, 4, 1300), (16, 25, 1, 340), (5000, 1, 1, 1500)],
)
def test_steps_follow_the_variety_of_the_frames_up_to_a_limit(patients, frames_each, labels, steps):
    shot, traced = LoadedShot(np.zeros((2, 2, 3), np.uint8)), masks.encode(np.ones((2, 2), bool))
    examples = [TracedFrame(shot, dict.fromkeys(range(labels), traced), patient) for patient in range(patients)]
    assert fast.Fast.plan({"steps": 0, "batch": 8}, batches.Syllabus(examples * frames_each))["steps"] == steps
