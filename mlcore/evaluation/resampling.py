"""Intervals for figures that are not means: each is computed again on patients drawn at random."""

import numpy as np
from numpy.typing import NDArray

from mlcore.evaluation.intervals import FEWEST_PATIENTS, Estimate, never_certain

Numbers = NDArray[np.float64]
_RESAMPLES = 1000


def resampled(patients: NDArray[np.int64]) -> Numbers:
    """How often each example is drawn, (1 + resamples, examples). The first row is the examples as they are."""
    codes, owners = np.unique(patients, return_inverse=True)
    drawn = np.random.default_rng(0).multinomial(len(codes), np.full(len(codes), 1 / len(codes)), _RESAMPLES)
    return np.vstack([np.ones(len(codes)), drawn])[:, owners]


def roc_area(truths: NDArray[np.bool_], chances: Numbers, weights: Numbers) -> Numbers:
    """For each row of weights, the chance that a true example outranks another. A tie counts half."""
    order = np.argsort(chances)
    starts = np.unique(chances[order], return_index=True)[1]
    true, other = (np.add.reduceat((weights * side)[:, order], starts, axis=1) for side in (truths, ~truths))
    return (true * (other.cumsum(1) - other / 2)).sum(1) / (true.sum(1) * other.sum(1))


def interval(values: Numbers, patients: NDArray[np.int64]) -> Estimate | None:
    """From a share for the examples as they are, followed by one for each resample."""
    if np.isnan(values[0]) or len(set(patients)) < FEWEST_PATIENTS:
        return None
    low, high = np.nanquantile(values[1:], [0.025, 0.975]).tolist()
    found = Estimate(value=float(values[0]), low=low, high=high, count=len(patients), patients=len(set(patients)))
    return never_certain(found)
