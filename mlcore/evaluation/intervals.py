"""Means with intervals that treat the patient, not the frame, as the unit of evidence."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

FEWEST_PATIENTS = 3
"""With fewer, an interval says nothing, so no score is given."""

_RESAMPLES = 2000
_MOST_DRAWN_SINGLY = 200
_Z = 1.96


class Estimate(TypedDict):
    """A mean over `count` frames or specimens, and its 95% interval."""

    value: float
    low: float
    high: float
    count: int
    patients: int


def estimate(values: Sequence[float], patients: Sequence[int], groups: Sequence[int] = ()) -> Estimate | None:
    """The mean of `values`, bootstrapped by drawing whole patients. None with too few patients.

    With a group for each value, such as its label, it is the mean of the groups' means.
    """
    everyone, owners = np.unique(patients, return_inverse=True)
    if len(everyone) < FEWEST_PATIENTS:
        return None
    kinds = np.unique(groups, return_inverse=True)[1] if groups else np.zeros_like(owners)
    sums, counts = np.zeros((2, len(everyone), kinds.max() + 1))
    np.add.at(sums, (owners, kinds), values)
    np.add.at(counts, (owners, kinds), 1)
    drawn_sums, drawn_counts = np.hsplit(_resampled_totals(np.hstack([sums, counts])), 2)
    with np.errstate(invalid="ignore"):
        # A draw may miss a rare group altogether.
        low, high = np.quantile(np.nanmean(drawn_sums / drawn_counts, axis=1), [0.025, 0.975])
    value = float(np.mean(sums.sum(0) / counts.sum(0)))
    found = Estimate(value=value, low=float(low), high=float(high), count=len(values), patients=len(everyone))
    return never_certain(found) if np.asarray(values).dtype == bool else found


def _resampled_totals(rows: np.ndarray) -> np.ndarray:
    """The sum of the rows, for each draw of as many with replacement."""
    random = np.random.default_rng(0)
    if len(rows) <= _MOST_DRAWN_SINGLY:
        times = np.zeros((_RESAMPLES, len(rows)))
        np.add.at(times, (np.arange(_RESAMPLES)[:, None], random.integers(len(rows), size=times.shape)), 1)
        return times @ rows
    # Thousands of patients who are each right or wrong make only a few different rows.
    distinct, repeats = np.unique(rows, axis=0, return_counts=True)
    return random.multinomial(len(rows), repeats / len(rows), _RESAMPLES) @ distinct


def never_certain(share: Estimate) -> Estimate:
    """Every resample of "all right" or "all wrong" is the same, so those take Wilson's interval over the patients."""
    reach = _Z**2 / (share["patients"] + _Z**2)
    if share["value"] == 1:
        return share | {"low": 1 - reach}
    return share | {"high": reach} if share["value"] == 0 else share
