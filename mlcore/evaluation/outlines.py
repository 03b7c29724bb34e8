"""Scores of predicted masks against traced ones."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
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


class LabelReport(LabelScore):
    mean_iou: Estimate | None
    """The mean of the label's IoU and that of the rest of the box round the scope's field."""
    precision: Estimate | None
    """Over the frames where the label was predicted."""
    recall: Estimate | None
    """Over the frames where it was traced."""
    scopes: dict[str, Estimate | None]
    """Dice for each scope model, with "" for frames of no known one. Empty if none is known."""


class Lead(TypedDict):
    """Two models' Dice on the same frames, and the first's lead."""

    dice: float
    rival_dice: float
    frames: int
    lead: Estimate | None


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


def report(
    frames: Sequence[TracedFrame], model: Sequence[Overlaps], baseline: Sequence[Overlaps]
) -> dict[int, LabelReport]:
    """`score`, with the other measures."""
    reports = {}
    for label, scores in score(model, baseline, [frame.patient for frame in frames]).items():
        shown = [(frame, each[label]) for frame, each in zip(frames, model, strict=True) if any(each.get(label, ()))]
        scopes = sorted({frame.scope for frame, _ in shown})
        reports[label] = LabelReport(
            **scores,
            mean_iou=_mean((frame, _mean_iou(frame.shot, *pixels)) for frame, pixels in shown),
            precision=_mean((frame, both / predicted) for frame, (_, predicted, both) in shown if predicted),
            recall=_mean((frame, both / traced) for frame, (traced, _, both) in shown if traced),
            scopes={
                scope: _mean((frame, masks.dice(*pixels)) for frame, pixels in shown if frame.scope == scope)
                for scope in scopes
                if any(scopes)
            },
        )
    return reports


def leads(first: Sequence[Overlaps], second: Sequence[Overlaps], patients: Sequence[int]) -> dict[int, Lead]:
    """For each label, on the very same frames: those where anyone shows it.

    A label that nobody traced is judged on all its frames, or a single false alarm would cost a whole label's score.
    """
    traced = {label for frame in first for label, pixels in frame.items() if pixels[0]}
    predicted = {label for frame in (*first, *second) for label, pixels in frame.items() if pixels[1]}
    pairs: dict[int, list[tuple[float, float, int]]] = {}
    for one, other, patient in zip(first, second, patients, strict=True):
        for label in one:
            if any(one[label]) or any(other[label]) or label in predicted - traced:
                pairs.setdefault(label, []).append((masks.dice(*one[label]), masks.dice(*other[label]), patient))
    return {
        label: Lead(
            dice=fmean(own for own, _, _ in rows),
            rival_dice=fmean(rival for _, rival, _ in rows),
            frames=len(rows),
            lead=estimate([own - rival for own, rival, _ in rows], [patient for _, _, patient in rows]),
        )
        for label, rows in pairs.items()
    }


def head_to_head(first: Sequence[Overlaps], second: Sequence[Overlaps]) -> tuple[float, float] | None:
    """Two models' Dice, averaged over labels. None if no frame shows any label, since that cannot tell them apart."""
    if not (found := leads(first, second, [0] * len(first)).values()):
        return None
    return fmean(each["dice"] for each in found), fmean(each["rival_dice"] for each in found)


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


def _mean(values: Iterable[tuple[TracedFrame, float]]) -> Estimate | None:
    pairs = list(values)
    return estimate([value for _, value in pairs], [frame.patient for frame, _ in pairs])


def _mean_iou(shot: Shot, traced: int, predicted: int, both: int) -> float:
    left, top, right, bottom = shot.crop
    pixels, either = (right - left) * (bottom - top), traced + predicted - both
    rest = max(0, pixels - either) / (pixels - both) if both < pixels else 1
    return (both / either + rest) / 2
