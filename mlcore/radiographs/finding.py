"""Scores of a search for stones: sensitivity against false alarms per image, and the KUB paper's patch scores."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict

import cv2
import numpy as np

from mlcore import masks
from mlcore.evaluation.classes import roc_area
from mlcore.evaluation.intervals import FEWEST_PATIENTS, Estimate, Numbers, estimate, interval, resampled
from mlcore.examples import Shot, TracedFrame
from mlcore.radiographs import patches, spots

Reader = Callable[[Shot, Sequence[spots.Point]], spots.Reading]
RATES = (0.25, 0.5, 1, 2, 4)
"""False alarms per image."""
_CURVE = (0, 0.125, *RATES, 0.75, 1.5, 3)


class Marked(NamedTuple):
    """One film's candidates and patches, held against its tracing. All are chances."""

    patient: int
    stones: list[float]
    """For each traced stone, the best of the candidates whose peak lies in it; 0 if none does."""
    alarms: list[float]
    """The candidates that lie in no stone, unless their label was not traced on the film."""
    positives: list[float]
    negatives: list[float]


class Rate(TypedDict):
    false_alarms: float
    sensitivity: Estimate | None


class PatchReport(TypedDict):
    accuracy: Estimate | None
    sensitivity: Estimate | None
    specificity: Estimate | None
    precision: Estimate | None
    f1: Estimate | None
    auc: Estimate | None
    roc: list[tuple[float, float]]
    """The shares of plain patches, and of stone patches, that are called stones as the threshold falls."""


class FindingReport(TypedDict):
    films: int
    curve: list[Rate]
    sensitivity: Estimate | None
    """At one false alarm per image."""
    mean_sensitivity: Estimate | None
    """Over `RATES`."""
    prefilled: Estimate | None
    """The share of stones that are pre-filled, and the false pre-fills per image."""
    false_prefills: Estimate | None
    patches: PatchReport | None


def mark(frame: TracedFrame, reader: Reader) -> Marked:
    """Every label of `frame` counts as stone, and each connected region as one."""
    traced = patches.stones(frame)
    side = round(patches.SIDE * max(traced.shape) / spots.usual_side(frame.shot))
    positives, negatives = patches.centres(traced, side)
    reading = reader(frame.shot, positives + negatives)
    regions = cv2.connectedComponents(traced.view(np.uint8))[1]
    stones, alarms = [0.0] * len(positives), []
    for spot in reading.spots:
        if number := int(regions[spot.y, spot.x]):
            stones[number - 1] = max(stones[number - 1], spot.chance)
        elif spot.label in (spots.ANY_LABEL, *frame.masks):
            alarms.append(spot.chance)
    chances = list(reading.patches)
    return Marked(frame.patient, stones, alarms, chances[: len(positives)], chances[len(positives) :])


def report(films: Sequence[Marked], *, is_baseline: bool = False) -> FindingReport | None:
    """None with too few patients who have a stone. A baseline has no threshold, so its patches get the best one."""
    patients = np.array([film.patient for film in films])
    stones, owners = _pooled([film.stones for film in films])
    if len(set(patients[owners])) < FEWEST_PATIENTS:
        return None
    weights = resampled(patients)
    rates = sorted(_CURVE)
    shares = dict(zip(rates, _sensitivities(films, weights, rates), strict=True))
    false_prefills = [sum(chance >= spots.LIKELY for chance in film.alarms) for film in films]
    return FindingReport(
        films=len(films),
        curve=[Rate(false_alarms=rate, sensitivity=interval(shares[rate], patients[owners])) for rate in rates],
        sensitivity=interval(shares[1], patients[owners]),
        mean_sensitivity=interval(np.mean([shares[rate] for rate in RATES], 0), patients[owners]),
        prefilled=estimate((stones >= spots.LIKELY).tolist(), patients[owners].tolist()),
        false_prefills=estimate(false_prefills, patients.tolist()),
        patches=_patches(films, weights, is_baseline),
    )


def mean_sensitivity(films: Sequence[Marked]) -> float | None:
    """The figure on which models contest. None if there is no stone to find."""
    if not any(film.stones for film in films):
        return None
    return float(np.mean(_sensitivities(films, np.ones((1, len(films))), RATES)))


def found(films: Sequence[Marked], rate: float = 1) -> list[tuple[bool, int]]:
    """For each stone, whether it is found at so many false alarms per image, and its patient."""
    [[bar]] = _bars(films, np.ones((1, len(films))), [rate])
    return [(bool(chance > bar), film.patient) for film in films for chance in film.stones]


def _pooled(lists: Sequence[Sequence[float]]) -> tuple[Numbers, np.ndarray]:
    """All the values, and the number of each one's list."""
    values = np.array([value for each in lists for value in each], float)
    return values, np.repeat(np.arange(len(lists)), [len(each) for each in lists])


def _bars(films: Sequence[Marked], weights: Numbers, rates: Sequence[float]) -> list[Numbers]:
    """For each rate and row of weights, the chance of the first false alarm too many. A stone must beat it."""
    alarms, owners = _pooled([film.alarms for film in films])
    order = np.argsort(-alarms)
    raised, falling = weights.astype(np.float32)[:, owners[order]].cumsum(1), np.append(alarms[order], 0)
    return [falling[(raised <= rate * weights.sum(1, keepdims=True)).sum(1)] for rate in rates]


def _sensitivities(films: Sequence[Marked], weights: Numbers, rates: Sequence[float]) -> list[Numbers]:
    stones, owners = _pooled([film.stones for film in films])
    drawn = weights[:, owners]
    with np.errstate(invalid="ignore"):
        return [(drawn * (stones > bar[:, None])).sum(1) / drawn.sum(1) for bar in _bars(films, weights, rates)]


def _patches(films: Sequence[Marked], weights: Numbers, is_baseline: bool) -> PatchReport | None:
    chances, owners = _pooled([film.positives + film.negatives for film in films])
    truths = np.concatenate([[1] * len(film.positives) + [0] * len(film.negatives) for film in films]) > 0
    if truths.all():
        return None
    patients, drawn = np.array([film.patient for film in films])[owners], weights[:, owners]
    calls = [chances >= bar for bar in (np.unique(chances[truths]) if is_baseline else [0.5])]
    called = max(calls, key=lambda each: masks.dice(truths.sum(), each.sum(), (truths & each).sum()))
    true, said, both, neither = (drawn @ each for each in (truths, called, truths & called, ~truths & ~called))
    with np.errstate(invalid="ignore"):
        return PatchReport(
            accuracy=interval((both + neither) / drawn.sum(1), patients),
            sensitivity=interval(both / true, patients[truths]),
            specificity=interval(neither / (drawn.sum(1) - true), patients[~truths]),
            precision=interval(both / said, patients[called]),
            f1=interval(2 * both / (true + said), patients),
            auc=interval(roc_area(truths, chances, drawn), patients),
            roc=_roc(truths, chances),
        )


def _roc(truths: np.ndarray, chances: Numbers) -> list[tuple[float, float]]:
    """Only its corners, so that the curve stays short."""
    bars = np.append(np.inf, np.unique(chances)[::-1])
    points = np.column_stack([(chances[side] >= bars[:, None]).mean(1) for side in (~truths, truths)])
    is_straight = np.pad((points[:-2] == points[2:]).any(1), 1)
    return [(false, true) for false, true in points[~is_straight].round(3).tolist()]
