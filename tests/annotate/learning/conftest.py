import json

import numpy as np
import pytest

from annotate.learning import services
from mlcore import masks, recipes
from mlcore.composition import features
from mlcore.examples import Outline
from mlcore.segmentation import fast
from mlcore.segmentation.uncertainty import Survey

TRACED = (10, 5, 30, 20)


class Planted:
    """Stands in for the network: the next model will draw `boxes`, or what `by_frame` says, with the given doubts."""

    def __init__(self, label):
        self.label, self.boxes, self.by_frame, self.doubts = label, [TRACED], {}, {}
        self.examples, self.looked_at, self.meanwhile = [], [], lambda: None

    def train(self, examples, *, seed, progress, settings=None, monitor=None):
        self.examples, self.settings, self.seed, self.monitor = examples, settings, seed, monitor
        self.meanwhile()
        return PlantedSegmenter(self, {"boxes": self.boxes, "by_frame": self.by_frame})

    def load(self, data, settings):
        return PlantedSegmenter(self, json.loads(data))


class PlantedSegmenter:
    def __init__(self, planted, settings):
        self.planted, self.settings = planted, json.loads(json.dumps(settings))

    def dump(self):
        return json.dumps(self.settings).encode()

    def predict(self, shot):
        frame, label = shot.frame.pk, self.planted.label
        self.planted.looked_at.append(frame)
        mask = np.zeros((shot.height, shot.width), bool)
        for left, top, right, bottom in self.settings["by_frame"].get(str(frame), self.settings["boxes"]):
            mask[top:bottom, left:right] = True
        return Outline({label: masks.encode(mask)}, {label: self.planted.doubts.get(frame, 0.0)})

    def survey(self, shot, passes=0):
        found = self.predict(shot)
        doubt = found.doubts[self.planted.label]
        return Survey(found, np.tri(128, dtype=np.float32), entropy=1 - doubt, disagreement=doubt * bool(passes))


@pytest.fixture
def planted(study, monkeypatch):
    """For tests of the rules round a model. test_commands.py uses the real networks."""
    planted = Planted(study.labels.get(name="stone").pk)
    monkeypatch.setattr(recipes, "DEFAULTS", ("fast", "dino-colour"))
    monkeypatch.setattr(fast, "train", planted.train)
    monkeypatch.setattr(fast, "load", planted.load)
    monkeypatch.setattr(features, "_texture", lambda *_: np.zeros(sum(features.PARTS[:2]), np.float32))
    return planted


@pytest.fixture
def retrain(study, planted, run_jobs):
    """Retrains, and gives the newest segmenter. The round that follows is left waiting."""

    def run(**options):
        run_jobs(pk=services.retrain(study=study, by=None, **options).pk)
        return study.models.filter(task="segmentation").first()

    return run
