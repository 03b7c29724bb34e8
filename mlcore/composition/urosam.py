"""UroSAM's classifier: masked self-attention on SAM's embedding, a vote over frames, and an adaptive threshold."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mlcore import masks
from mlcore.composition import networks
from mlcore.composition import settings as declared
from mlcore.composition.base import Cohort, Indices, Numbers, StoneClassifier, Tally, Tensors, remembered
from mlcore.examples import KnownStone, LoadedShot, Sighting
from mlcore.monitor import Monitor, Progress
from mlcore.sam.placement import Placement
from mlcore.settings import chosen

_WIDTH, _KEYS, _HIDDEN = 256, 64, 128
_MOST_CELLS = 64
_BATCH = 16
_FOLDS = 2
_TIE_BREAK = 1e-3
"""The part of a frame's vote that follows its chances."""


class Network(nn.Module):
    """Cells outside the mask are masked in the attention and zeroed in the residual, so they are never passed in."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.queries, self.keys = nn.Linear(_WIDTH, _KEYS), nn.Linear(_WIDTH, _KEYS)
        self.values = nn.Linear(_WIDTH, _WIDTH)
        self.head = nn.Sequential(
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, classes)
        )

    def attention(self, cells: Tensor) -> Tensor:
        """The share of attention that each of (frames, cells, width) receives."""
        return (self.queries(cells) @ self.keys(cells).mT / math.sqrt(_KEYS)).softmax(-1).mean(1)

    def pooled(self, cells: Tensor) -> Tensor:
        # The mean over cells commutes with the projection, which then costs one row instead of all.
        return cells.mean(1) + self.values((self.attention(cells)[:, None] @ cells)[:, 0])

    def forward(self, cells: Tensor) -> Tensor:
        return self.head(self.pooled(cells))


class UroSamClassifier(StoneClassifier):
    saliency_method = "Attention, the same for every class"

    def __init__(self, tensors: Tensors, settings: dict[str, Any]) -> None:
        super().__init__(tensors, settings)
        self._network = Network(len(self.classes))
        networks.restore(self._network, tensors)

    def _scored(self, sightings: Iterable[Sighting]) -> Iterator[tuple[Sighting, Numbers]]:
        for sighting in sightings:
            chances = self._network(self._input(_sampled(sighting, self.settings))).double().softmax(1).numpy()
            yield sighting, chances

    def votes(self, sightings: Iterable[Sighting]) -> Numbers:
        tally = Tally(len(self.classes))
        for _, chances in self._scored(sightings):
            tally.add(chances)
        return _shares(tally)

    def _choose(self, tally: Tally) -> int:
        """The vote names the class. Confidence is its mean chance, since a single frame is always unanimous."""
        commonest = self.classes.index(self.settings["commonest"])
        return choose(_shares(tally), commonest, self.settings["fitted_threshold"])

    def _describe(self, sighting: Sighting) -> Numbers:
        return self._network.pooled(self._input(_sampled(sighting, self.settings)))[0].numpy()

    def _heat(self, sighting: Sighting, place: int) -> Numbers:
        shot = sighting.shot
        cells, is_stone = _cells(sighting, self.settings)
        heat = np.zeros(is_stone.shape, np.float32)
        heat[is_stone] = self._network.attention(self._input(cells))[0].numpy()
        return Placement(shot.variant, shot.crop).enlarge(heat, shot.height, shot.width, outside=0)

    def _input(self, cells: Numbers) -> Tensor:
        return torch.from_numpy((cells - self.tensors["mean"]) / self.tensors["spread"])[None]


load = UroSamClassifier.load


def _shares(tally: Tally) -> Numbers:
    return (1 - _TIE_BREAK) * tally.votes / tally.count + _TIE_BREAK * tally.mean()


def choose(votes: Numbers, commonest: int, threshold: float) -> int:
    """The commonest class wins only with more than the threshold's share of the votes. Otherwise the second does."""
    first, second = np.argsort(-votes, kind="stable")[:2].tolist()
    return second if first == commonest and votes[first] <= threshold else first


def best_threshold(votes: Sequence[Numbers], truths: Indices, commonest: int) -> float:
    """The lowest of those with the best balanced accuracy."""

    def merit(threshold: float) -> float:
        right = np.array([choose(each, commonest, threshold) for each in votes]) == truths
        return fmean(right[truths == name].mean() for name in set(truths))

    return max([0.0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9], key=merit)


def train(
    examples: Sequence[KnownStone],
    *,
    seed: int,
    progress: Progress,
    settings: Mapping[str, object] | None = None,
    monitor: Monitor | None = None,
) -> UroSamClassifier:
    given = chosen(declared.UROSAM, settings)
    cohort = Cohort.of(examples, given["view"])
    commonest = int(np.bincount(cohort.truths).argmax())
    given |= cohort.summary | {"commonest": cohort.classes[commonest], "fitted_threshold": 0.0}
    folds = cohort.folds(_FOLDS, seed) if given["threshold"] else []
    done, total = count(1), len(cohort.stones) + (len(folds) + 1) * given["epochs"]
    for stone in cohort.stones:
        for sighting in stone.sightings:
            _sampled(sighting, given)
        progress(next(done), total)

    def record(epoch: int, loss: float) -> None:
        (monitor or Monitor()).loss(epoch, loss)
        progress(next(done), total)

    votes, truths = [], []
    for held in folds:
        model = _fit(cohort.only(~held), given, seed, lambda epoch, loss: progress(next(done), total))
        votes += [model.votes(stone.sightings) for stone in cohort.only(held).stones]
        truths += cohort.only(held).truths.tolist()
    threshold = best_threshold(votes, np.array(truths), commonest) if votes else 0.0
    return _fit(cohort, given | {"fitted_threshold": threshold}, seed, record)


def _fit(cohort: Cohort, settings: dict[str, Any], seed: int, record: Callable[[int, float], None]) -> UroSamClassifier:
    cells = np.stack([_sampled(sighting, settings) for stone in cohort.stones for sighting in stone.sightings])
    scale = {"mean": cells.mean((0, 1)), "spread": cells.std((0, 1)).clip(1e-3)}
    inputs = torch.from_numpy((cells - scale["mean"]) / scale["spread"])
    truths = torch.from_numpy(cohort.truths.repeat([len(stone.sightings) for stone in cohort.stones]))
    torch.manual_seed(seed)
    network = Network(len(cohort.classes))
    optimiser = torch.optim.AdamW(network.parameters(), settings["learning_rate"], fused=True)
    for epoch in range(1, settings["epochs"] + 1):
        batches = torch.randperm(len(inputs)).split(_BATCH)
        record(epoch, fmean(networks.step(optimiser, network(inputs[batch]), truths[batch]) for batch in batches))
    return UroSamClassifier(networks.tensors_of(network) | scale, settings)


def _sampled(sighting: Sighting, settings: dict[str, Any]) -> Numbers:
    """The same number of cells for every stone, spread evenly over it: a small stone's are repeated."""

    def compute() -> Numbers:
        cells, _ = _cells(sighting, settings)
        return cells[np.linspace(0, len(cells), _MOST_CELLS, endpoint=False, dtype=int)]

    shot = sighting.shot
    name = f"urosam-1:{shot.variant.name}:{'-'.join(map(str, shot.crop))}:{settings['blank_background']:d}"
    return remembered(sighting, name, compute).reshape(_MOST_CELLS, _WIDTH)


def _cells(sighting: Sighting, settings: dict[str, Any]) -> tuple[Numbers, masks.Mask]:
    """The embedding's cells that are mostly stone, (cells, width), and where they lie on its square."""
    shot = sighting.shot
    mask = masks.decode(sighting.counts, shot.height, shot.width)
    if settings["blank_background"]:
        shot = LoadedShot(shot.pixels() * mask[..., None], shot.crop, shot.variant.name)
    coarse = shot.embedding().coarse
    cover = Placement(shot.variant, shot.crop).shrink(mask, coarse.shape[-1])
    is_stone = cover >= min(0.5, cover.max())
    return coarse[:, is_stone].T.astype(np.float32), is_stone
