"""Simulated tracing of approved shapes, on the model's square, for a decoder to learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore import masks
from mlcore.examples import TracedShape
from mlcore.masks import Box, Mask
from mlcore.sam import simulation
from mlcore.sam.decoder import Decoder, Prompt
from mlcore.sam.embedding import Embedding
from mlcore.sam.mending import Point
from mlcore.sam.placement import Placement

_DONE_IOU = 0.92
_MOST_CLICKS = 7
_BOXES, _PREFILLS = 0.1, 0.35
_DROPPED_CHANNELS = 0.25


@dataclass
class Lesson:
    """One shape being traced, a click at a time. Those that go badly last longer, and so teach more."""

    shape: TracedShape
    random: np.random.Generator
    points: list[Point] = field(default_factory=list)
    box: Box | None = None
    mask: Mask | None = None

    def __post_init__(self) -> None:
        shot, side = self.shape.shot, self.shape.shot.variant.size // 2
        whole = shot.embedding()
        maps = whole.fine, whole.medium, _thinned(whole.coarse, self.random)
        # With each cell's channels side by side, torch copies less.
        self.embedding = Embedding(*(each.transpose(1, 2, 0).copy().transpose(2, 0, 1) for each in maps))
        self.placement = Placement(shot.variant, (0, 0, side, side))
        traced = masks.decode(self.shape.counts, shot.height, shot.width)
        cover = Placement(shot.variant, shot.crop).shrink(traced, side)
        self.target = self.placement.shrink(cover, side // 2)
        self.truth = np.asfortranarray(cover >= cover.max() / 2)
        start = self.random.random()
        if start < _BOXES:
            self.box = _loose_box(self.truth, self.random)
        elif start < _BOXES + _PREFILLS:
            self.mask = prefill(self.truth, self.random)

    @property
    def is_over(self) -> bool:
        assert self.mask is not None
        return len(self.points) == _MOST_CLICKS or simulation.iou(self.mask, self.truth) >= _DONE_IOU

    def advance(self, decoder: Decoder) -> None:
        """Draw the box or click once: dead in the middle of an error, near the middle, or anywhere in one."""
        if self.mask is not None or not self.box:
            drawn = np.zeros_like(self.truth) if self.mask is None else self.mask
            care = self.random.choice([1, 0.6, 0.25], p=[0.55, 0.3, 0.15])
            self.points.append(simulation.next_click(self.truth, drawn, self.random, care))
        prompt = Prompt(self.points, self.box, self.mask, self.shape.label)
        self.mask = next(decoder.masks(self.embedding, self.placement, prompt, self.truth.shape))


def lessons(shapes: Sequence[TracedShape], random: np.random.Generator) -> Iterator[Lesson]:
    """Every shape in turn, for ever. With several labels, each third is followed by one of a random label."""
    by_label: dict[int, list[TracedShape]] = {}
    for shape in shapes:
        by_label.setdefault(shape.label, []).append(shape)
    groups = list(by_label.values())
    while True:
        for place in random.permutation(len(shapes)):
            yield Lesson(shapes[place], random)
            if len(groups) > 1 and random.random() < 1 / 3:
                group = groups[random.integers(len(groups))]
                yield Lesson(group[random.integers(len(group))], random)


def prefill(truth: Mask, random: np.random.Generator) -> Mask:
    """The shape as a segmenter gets it on a frame that it has not seen: close in places, with lobes lost and gained.

    The real segmenter cannot supply these, since it learnt from the very same frames.
    """
    inside = np.ascontiguousarray(truth).view(np.uint8)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 3) - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3)
    radius = np.sqrt(np.count_nonzero(truth) / np.pi)

    def waves(length: float) -> np.ndarray:
        count = int(np.clip(len(truth) / (length * radius), 2, len(truth)))
        return cv2.resize(
            random.standard_normal((count, count), np.float32), truth.shape, interpolation=cv2.INTER_CUBIC
        )

    lobes = waves(1.2)
    shift = random.uniform(0.08, 0.45) * lobes * np.abs(lobes) + 0.04 * waves(0.4)
    return np.asfortranarray(depth.clip(max=radius) + radius * shift > 0)


def _thinned(coarse: NDArray[np.float16], random: np.random.Generator) -> NDArray[np.float16]:
    """Some channels flattened to their mean. A decoder that knows its frames by heart stops heeding clicks."""
    values = coarse.astype(np.float32)
    means = values.mean((1, 2), keepdims=True)
    gains = (random.random((len(values), 1, 1)) > _DROPPED_CHANNELS) / np.float32(1 - _DROPPED_CHANNELS)
    return (means + (values - means) * gains).astype(np.float16)


def _loose_box(truth: Mask, random: np.random.Generator) -> Box:
    left, top, across, down = cv2.boundingRect(np.ascontiguousarray(truth).view(np.uint8))
    left_gap, top_gap, right_gap, bottom_gap = (
        int(gap) for gap in random.uniform(-0.04, 0.15, 4) * [across, down, across, down]
    )
    return left - left_gap, top - top_gap, left + across + right_gap, top + down + bottom_gap
