"""Scores of predicted compositions against the lab's, with intervals from resampling whole patients."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from mlcore.evaluation.intervals import FEWEST_PATIENTS, Estimate, Numbers, estimate, interval, resampled
from mlcore.examples import Call, KnownStone

Caller = Callable[[KnownStone], Call]
_OXALATES = ["COM", "COD", "whewellite", "weddellite"]


class Measures(TypedDict):
    """None where a figure is undefined, such as the precision of a class that was never called."""

    precision: Estimate | None
    recall: Estimate | None
    f1: Estimate | None
    auc: Estimate | None


class ClassReport(TypedDict):
    classes: list[str]
    confusion: list[list[int]]
    """A row for each true class and a column for each called one, in the order of `classes`."""
    accuracy: Estimate | None
    """Of the likeliest class, sure or not. A class that the model left out counts as an error."""
    balanced_accuracy: Estimate | None
    accuracy_with_oxalates_merged: Estimate | None
    """Taking COM for COD, or COD for COM, counts as right. None unless both are among the classes."""
    answered: Estimate | None
    accuracy_when_sure: Estimate | None
    weighted: Measures
    """By the number of true examples. The precision of a class that was never called counts as 0."""
    by_class: dict[str, Measures]


class Rival(TypedDict):
    report: ClassReport | None
    lead: Estimate | None
    is_beaten: bool


class Level(TypedDict):
    model: ClassReport | None
    baselines: dict[str, Rival]
    scopes: dict[str, dict[str, Estimate | None]]
    """The accuracy on each scope's stones, of "model" and of each baseline."""


def frames_of(stones: Iterable[KnownStone]) -> list[KnownStone]:
    """Each sighting as a stone of its own, to score by frame."""
    return [replace(stone, sightings=[sighting]) for stone in stones for sighting in stone.sightings]


def hits(stones: Sequence[KnownStone], calls: Sequence[Call]) -> list[bool]:
    return [call.likeliest == stone.composition for stone, call in zip(stones, calls, strict=True)]


def lead(stones: Sequence[KnownStone], calls: Sequence[Call], rival: Sequence[Call]) -> Estimate | None:
    """How much more often `calls` are right than the rival's, on the same stones."""
    gains = [ours - theirs for ours, theirs in zip(hits(stones, calls), hits(stones, rival), strict=True)]
    return estimate(gains, [stone.patient for stone in stones])


def contest(stones: Sequence[KnownStone], calls: Sequence[Call], rival: Sequence[Call]) -> tuple[Estimate | None, bool]:
    """The lead, and whether it beats the rival beyond chance."""
    gain = lead(stones, calls, rival)
    return gain, bool(gain and gain["low"] > 0) and _wins_past_chance(stones, calls, rival)


def by_scope(stones: Sequence[KnownStone], calls: Sequence[Call]) -> dict[str, Estimate | None]:
    """The accuracy on the stones of each scope that is named."""
    right, patients = np.array(hits(stones, calls)), np.array([stone.patient for stone in stones])
    scopes = np.array([stone.scope for stone in stones])
    return {
        scope: estimate(right[scopes == scope].tolist(), patients[scopes == scope].tolist())
        for scope in sorted(set(scopes.tolist()) - {""})
    }


def assess(stones: Sequence[KnownStone], model: Caller, baselines: Mapping[str, Caller]) -> dict[str, Level]:
    return {"specimen": _level(stones, model, baselines), "frame": _level(frames_of(stones), model, baselines)}


def report(stones: Sequence[KnownStone], calls: Sequence[Call]) -> ClassReport | None:
    """None with too few patients."""
    patients = np.array([stone.patient for stone in stones])
    if len(set(patients)) < FEWEST_PATIENTS:
        return None
    names = sorted({stone.composition for stone in stones} | {call.likeliest for call in calls})
    truths = np.array([[stone.composition == name for name in names] for stone in stones])
    called = np.array([[call.likeliest == name for name in names] for call in calls])
    chances = np.array([[call.chances.get(name, 0.0) for name in names] for call in calls])
    sure, right = np.array([call.is_sure for call in calls]), np.array(hits(stones, calls))
    weights = resampled(patients)
    true, said, both = weights @ truths, weights @ called, weights @ (truths & called)
    with np.errstate(invalid="ignore"):
        areas = [roc_area(truth, chance, weights) for truth, chance in zip(truths.T, chances.T, strict=True)]
        figures = [both / said, both / true, 2 * both / (true + said), np.stack(areas, axis=1)]
    weighted = [(np.nan_to_num(each) * true).sum(1) / true.sum(1) for each in figures]
    # Where all stones are of one class, there is nothing to rank them against.
    weighted[-1][np.isnan(figures[-1]).all(1)] = np.nan
    oxalates = np.isin(names, _OXALATES)
    nearly = right | (truths @ oxalates & called @ oxalates)
    return ClassReport(
        classes=names,
        confusion=(truths.T.astype(int) @ called).tolist(),
        accuracy=estimate(right.tolist(), patients.tolist()),
        balanced_accuracy=interval(np.nanmean(figures[1], axis=1), patients),
        accuracy_with_oxalates_merged=estimate(nearly.tolist(), patients.tolist()) if oxalates.sum() > 1 else None,
        answered=estimate(sure.tolist(), patients.tolist()),
        accuracy_when_sure=estimate(right[sure].tolist(), patients[sure].tolist()),
        weighted=_measures(weighted, patients, patients),
        by_class={
            name: _measures(
                [each[:, place] for each in figures], patients[truths[:, place]], patients[called[:, place]]
            )
            for place, name in enumerate(names)
        },
    )


def roc_area(truths: NDArray[np.bool_], chances: Numbers, weights: Numbers) -> Numbers:
    """For each row of weights, the chance that a true example outranks another. A tie counts half."""
    order = np.argsort(chances)
    starts = np.unique(chances[order], return_index=True)[1]
    true, other = (np.add.reduceat((weights * side)[:, order], starts, axis=1) for side in (truths, ~truths))
    return (true * (other.cumsum(1) - other / 2)).sum(1) / (true.sum(1) * other.sum(1))


def _level(stones: Sequence[KnownStone], model: Caller, baselines: Mapping[str, Caller]) -> Level:
    calls = [model(stone) for stone in stones]
    scopes = {scope: {"model": found} for scope, found in by_scope(stones, calls).items()}
    rivals = {}
    for name, baseline in baselines.items():
        theirs = [baseline(stone) for stone in stones]
        gain, is_beaten = contest(stones, calls, theirs)
        rivals[name] = Rival(report=report(stones, theirs), lead=gain, is_beaten=is_beaten)
        for scope, found in by_scope(stones, theirs).items():
            scopes[scope][name] = found
    return Level(model=report(stones, calls), baselines=rivals, scopes=scopes)


def _wins_past_chance(stones: Sequence[KnownStone], calls: Sequence[Call], rival: Sequence[Call]) -> bool:
    """A sign test over patients, since resampling a handful who all favour one side finds no doubt."""
    gains: Counter[int] = Counter()
    for stone, ours, theirs in zip(stones, hits(stones, calls), hits(stones, rival), strict=True):
        gains[stone.patient] += ours - theirs
    # Imported here, as in `interval`.
    from scipy.special import bdtr

    wins, losses = len(+gains), len(-gains)
    return bool(bdtr(losses, wins + losses, 0.5) < 0.025)


def _measures(figures: Sequence[Numbers], true: NDArray[np.int64], called: NDArray[np.int64]) -> Measures:
    """`true` and `called` are the patients of the examples on which recall and precision rest."""
    precision, recall, f1, auc = figures
    return Measures(
        precision=interval(precision, called),
        recall=interval(recall, true),
        f1=interval(f1, true),
        auc=interval(auc, true),
    )
