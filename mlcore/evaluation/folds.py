"""Cross-validation in which no patient is on both sides."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mlcore.errors import Refusal
from mlcore.evaluation.intervals import FEWEST_PATIENTS, Estimate, estimate


class Mark(NamedTuple):
    """How well one held-out frame or specimen was answered, from 0 to 1. Right or wrong is a bool."""

    value: float
    patient: int
    label: int = 0


def deal(strata: Mapping[int, str], folds: int, seed: int) -> list[set[int]]:
    """The patients that each fold holds out, given each patient's stratum. Every stratum is spread evenly."""
    if len(strata) < (needed := max(folds, FEWEST_PATIENTS)):
        raise Refusal(
            f"{folds} folds need {needed} training patients who can be scored, and there are {len(strata)}. "
            "Outlines score only if they were imported, or drawn at random and traced with no pre-fill."
        )
    order = sorted(np.random.default_rng(seed).permutation(sorted(strata)).tolist(), key=strata.__getitem__)
    return [set(order[fold::folds]) for fold in range(folds)]


def mean(marks: Sequence[Mark]) -> float | None:
    """Each label weighs the same, as it does when a model contests the live one."""
    values = defaultdict(list)
    for mark in marks:
        values[mark.label].append(mark.value)
    return float(np.mean([np.mean(each) for each in values.values()])) if values else None


def pooled(marks: Sequence[Mark]) -> Estimate | None:
    """`mean` with its interval."""
    return estimate([mark.value for mark in marks], [mark.patient for mark in marks], [mark.label for mark in marks])
