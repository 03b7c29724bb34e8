"""The `stone-finder` recipe. Its search never looks at the bones' masks, so no stone is hidden by them."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from scipy.special import expit, logit

from mlcore import devices
from mlcore.examples import Shot, TracedFrame
from mlcore.monitor import Monitor, Progress
from mlcore.radiographs import spots
from mlcore.radiographs.models import FilmModel, with_only
from mlcore.radiographs.searcher import Searcher
from mlcore.radiographs.settings import FINDER
from mlcore.segmentation.batches import Syllabus
from mlcore.segmentation.training import Training

_EVEN_HEAT = 0.15
"""The heat at which a patch is as likely a stone as not. It is low, since half of the paper's patches are stones."""


class Finder(FilmModel):
    declared = FINDER
    searcher: Searcher

    def learn(self, examples: Sequence[TracedFrame], seed: int, progress: Progress, monitor: Monitor) -> None:
        syllabus = Syllabus(with_only(examples, stones=True))
        self.settings |= Searcher.plan(self.settings, syllabus)
        devices.reuse_freed_memory()
        torch.manual_seed(seed)
        self.searcher = Searcher(self.settings)
        Training(self.searcher, syllabus, seed).run(progress, monitor)

    def weights(self) -> bytes:
        return self.searcher.dump()

    def restore(self, weights: bytes) -> None:
        self.searcher = Searcher.load(weights, self.settings)

    def read(self, shot: Shot, centres: Sequence[spots.Point] = ()) -> spots.Reading:
        reading = spots.read(shot, self.searcher.heat(shot), centres)
        return replace(reading, patches=expit(logit(reading.patches) - logit(_EVEN_HEAT)).tolist())

    def to_onnx(self) -> bytes:
        return self.searcher.to_onnx()

    @property
    def onnx_usage(self) -> str:
        return self.searcher.onnx_usage


train, load = Finder.train, Finder.load
