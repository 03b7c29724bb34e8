"""Scores of predicted masks against traced ones."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

import cv2
import numpy as np

from mlcore import masks
from mlcore.evaluation.intervals import Estimate, estimate
from mlcore.examples import Shot, TracedFrame

Overlaps = dict[int, tuple[int, int, int]]
"""For each label that was fully traced on one frame: the pixels traced, predicted, and both."""

_GRID = 64


class LabelScore(TypedDict):
    dice: Estimate | None
    iou: Estimate | None
    baseline_dice: Estimate | None


def compare(frame: TracedFrame, predicted: Mapping[int, str]) -> Overlaps:
    """Labels that were not fully traced are unknown, and left out. One that was not predicted counts as empty."""
    size = frame.shot.height, frame.shot.width
    return {
        label: masks.overlap([traced], [predicted[label]] if label in predicted else [], *size)
        for label, traced in frame.masks.items()
    }


def score(model: Sequence[Overlaps], baseline: Sequence[Overlaps], patients: Sequence[int]) -> dict[int, LabelScore]:
    """Per-frame means for each label.

    A frame counts where the label was traced or predicted, so that a miss and a false alarm both score 0 and a rare
    label earns nothing from the frames that lack it.
    """
    scores = {}
    for label in sorted({label for frame in model for label in frame}):
        dice, owners = _dice_where_shown(model, patients, label)
        scores[label] = LabelScore(
            dice=estimate(dice, owners),
            iou=estimate([value / (2 - value) for value in dice], owners),
            baseline_dice=estimate(*_dice_where_shown(baseline, patients, label)),
        )
    return scores


def head_to_head(first: Sequence[Overlaps], second: Sequence[Overlaps]) -> tuple[float, float]:
    """Two models' Dice, averaged over labels, on the very same frames: those where anyone shows the label."""
    pairs: dict[int, list[tuple[float, float]]] = {}
    for one, other in zip(first, second, strict=True):
        for label in one:
            if any(one[label]) or any(other[label]):
                pairs.setdefault(label, []).append((masks.dice(*one[label]), masks.dice(*other[label])))
    if not pairs:
        return 1.0, 1.0
    means = np.mean([np.mean(frames, axis=0) for frames in pairs.values()], axis=0)
    return float(means[0]), float(means[1])


class AverageMask:
    """The trivial baseline: whatever the picture, each label lies where it usually lay in the scope's field."""

    def __init__(self, training: Iterable[TracedFrame]) -> None:
        totals: dict[int, np.ndarray] = {}
        for frame in training:
            left, top, right, bottom = frame.shot.crop
            for label, counts in frame.masks.items():
                field = masks.decode(counts, frame.shot.height, frame.shot.width)[top:bottom, left:right]
                small = cv2.resize(field.view(np.uint8), (_GRID, _GRID), interpolation=cv2.INTER_NEAREST_EXACT)
                totals[label] = totals.get(label, 0) + small.astype(np.float32)
        # Half the peak, not half the frames: a label that moves about would otherwise get an empty baseline.
        self._usual = {label: (total > total.max() / 2).view(np.uint8) for label, total in totals.items()}

    def predict(self, shot: Shot) -> dict[int, str]:
        left, top, right, bottom = shot.crop
        predicted = {}
        for label, usual in self._usual.items():
            mask = np.zeros((shot.height, shot.width), bool)
            size = right - left, bottom - top
            mask[top:bottom, left:right] = cv2.resize(usual, size, interpolation=cv2.INTER_NEAREST_EXACT)
            predicted[label] = masks.encode(mask)
        return predicted


def _dice_where_shown(frames: Sequence[Overlaps], patients: Sequence[int], label: int) -> tuple[list[float], list[int]]:
    shown = [index for index, frame in enumerate(frames) if any(frame.get(label, ()))]
    return [masks.dice(*frames[index][label]) for index in shown], [patients[index] for index in shown]
