"""Means with intervals that treat the patient, not the frame, as the unit of evidence."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

FEWEST_PATIENTS = 3
"""With fewer, an interval says nothing, so no score is given."""

_RESAMPLES = 2000


class Estimate(TypedDict):
    """A mean over `count` frames or specimens, and its 95% interval."""

    value: float
    low: float
    high: float
    count: int
    patients: int


def estimate(values: Sequence[float], patients: Sequence[int]) -> Estimate | None:
    """The mean of `values`, bootstrapped by drawing whole patients. None with too few patients."""
    _, owners, counts = np.unique(patients, return_inverse=True, return_counts=True)
    if len(counts) < FEWEST_PATIENTS:
        return None
    sums = np.bincount(owners, weights=values)
    drawn = np.random.default_rng(0).integers(len(counts), size=(_RESAMPLES, len(counts)))
    low, high = np.quantile(sums[drawn].sum(1) / counts[drawn].sum(1), [0.025, 0.975])
    return Estimate(
        value=float(np.mean(values)), low=float(low), high=float(high), count=len(values), patients=len(counts)
    )
