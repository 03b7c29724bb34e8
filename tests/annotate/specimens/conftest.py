import numpy as np
import pytest

from annotate.learning import services
from mlcore import masks
from mlcore.composition import features
from mlcore.examples import Outline
from mlcore.segmentation import fast
from tests.annotate.specimens.stones import known


class ColourSegmenter:
    """Stands in for the network, which tests/browser/test_loop.py trains: whatever is colourful is a stone."""

    def __init__(self, label):
        self.label, self.settings = label, {}

    def dump(self):
        return b"none"

    def predict(self, shot):
        return Outline({self.label: masks.encode(np.ptp(shot.pixels(), axis=2) > 50)}, {self.label: 0.0})


@pytest.fixture
def train(study, run_jobs, monkeypatch):
    """Trains the real classifier on colour alone, and gives it."""
    segmenter = ColourSegmenter(study.labels.get(name="stone").pk)
    monkeypatch.setattr(fast, "train", lambda *_, **__: segmenter)
    monkeypatch.setattr(fast, "load", lambda *_: segmenter)
    monkeypatch.setattr(features, "_texture", lambda *_: np.zeros(sum(features.PARTS[:2]), np.float32))
    monkeypatch.setattr(features, "evidence", lambda seen, slopes: np.ones((seen.shot.height, seen.shot.width)))

    def train(recipes=("fast", "dino-colour")):
        for recipe in recipes:
            run_jobs(pk=services.retrain(study=study, by=None, recipe=recipe).pk)
        return study.models.filter(task="composition").first()

    return train


@pytest.fixture
def training(study):
    return [known(study, name) for name in ("whewellite", "uric acid") for _ in range(3)]


@pytest.fixture
def settle(client, run_jobs):
    """Opens an address, runs the jobs that it asked for, and opens it again."""

    def settle(url):
        client.get(url)
        run_jobs(handler__startswith="annotate.specimens")
        return client.get(url)

    return settle
