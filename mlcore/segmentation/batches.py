"""The frames that each step of training sees."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.examples import TracedFrame

BYTES_KEPT = 1_300_000_000
"""About 500 embedded frames. Others are read again when they are drawn."""


class Syllabus:
    """Which labels the examples can teach, and from which frames. It reads no pixels and no embeddings."""

    def __init__(self, examples: Sequence[TracedFrame]) -> None:
        self.examples = examples
        self._showing: dict[int, list[int]] = {}
        for index, frame in enumerate(examples):
            for label, counts in frame.masks.items():
                if masks.area(counts, frame.shot.height, frame.shot.width):
                    self._showing.setdefault(label, []).append(index)
        if not self._showing:
            raise Refusal("The segmenter needs at least one approved shape on a training patient's frame.")
        self.labels = sorted(self._showing)
        self.usable = [index for index, frame in enumerate(examples) if self._showing.keys() & frame.masks.keys()]

    def draws(self, seed: int) -> Iterator[int]:
        """Every frame in turn; each third is followed by one that shows a random label, so rare labels are seen."""
        random = np.random.default_rng(seed)
        while True:
            for index in random.permutation(self.usable):
                yield int(index)
                if random.random() < 1 / 3:
                    showing = self._showing[self.labels[random.integers(len(self.labels))]]
                    yield showing[random.integers(len(showing))]


class Shelf:
    """Frames' tensors, prepared when they are first drawn and kept within a fixed amount of memory.

    The first to come stay. Frames are drawn in turn, so a newcomer would only push out one that is needed sooner.
    """

    def __init__(self, prepare: Callable[[int], list[Tensor]]) -> None:
        self._prepare = prepare
        self._kept: dict[int, list[Tensor]] = {}

    def batch(self, indices: Sequence[int], device: torch.device) -> list[Tensor]:
        return [torch.stack(column).to(device) for column in zip(*map(self._frame, indices), strict=True)]

    def _frame(self, index: int) -> list[Tensor]:
        tensors = self._kept.get(index) or self._prepare(index)
        if (len(self._kept) + 1) * sum(each.nbytes for each in tensors) <= BYTES_KEPT:
            self._kept[index] = tensors
        return tensors
