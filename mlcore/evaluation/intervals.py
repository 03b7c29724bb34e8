"""Intervals that treat the patient, not the frame, as the unit of evidence: a figure is computed again on each of
many draws of whole patients."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.float64]
FEWEST_PATIENTS = 3
"""With fewer, an interval says nothing, so no score is given."""

_DRAWS = 1000
_Z = 1.96


class Estimate(TypedDict):
    """A figure over `count` frames or specimens, and its 95% interval."""

    value: float
    low: float
    high: float
    count: int
    patients: int


def estimate(values: Sequence[float], patients: Sequence[int], groups: Sequence[int] = ()) -> Estimate | None:
    """The mean of `values`, or a share if they are bools. None with too few patients.

    With a group for each value, such as its label, it is the mean of the groups' means.
    """
    everyone, owners = np.unique(patients, return_inverse=True)
    if len(everyone) < FEWEST_PATIENTS:
        return None
    kinds = np.unique(groups, return_inverse=True)[1] if groups else np.zeros_like(owners)
    sums, counts = np.zeros((2, len(everyone), kinds.max() + 1))
    np.add.at(sums, (owners, kinds), values)
    np.add.at(counts, (owners, kinds), 1)
    # Thousands of patients who are each right or wrong make only a few different rows.
    distinct, repeats = np.unique(np.hstack([sums, counts]), axis=0, return_counts=True)
    drawn_sums, drawn_counts = np.hsplit(_drawn(repeats) @ distinct, 2)
    with np.errstate(invalid="ignore"):
        # A draw may miss a rare group altogether.
        means = np.nanmean(drawn_sums / drawn_counts, axis=1)
    return interval(means, patients, is_share=np.asarray(values).dtype == bool)


def resampled(patients: ArrayLike, seed: int = 0) -> Numbers:
    """How often each example is drawn, (1 + draws, examples). The first row is the examples as they are."""
    everyone, owners = np.unique(patients, return_inverse=True)
    return _drawn(np.ones(len(everyone), int), seed)[:, owners]


def interval(values: Numbers, patients: ArrayLike, *, is_share: bool = True) -> Estimate | None:
    """From a figure for each row of `resampled`, and the patient of each example that it rests on."""
    # Imported here, or every command would start a fifth of a second later.
    from scipy.special import ndtr, stdtrit

    value, count = float(values[0]), len(np.unique(patients))
    if np.isnan(value) or count < FEWEST_PATIENTS:
        return None
    # Draws from a few patients vary less than new patients would, so the tails follow Student's t.
    tail = ndtr(np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
    low, high = np.nanquantile(values[1:], [tail, 1 - tail]).tolist()
    if is_share and value in (0, 1):
        # Every draw from "all right" or "all wrong" is the same, so those take Wilson's interval over the patients.
        reach = _Z**2 / (count + _Z**2)
        low, high = (1 - reach, 1.0) if value else (0.0, reach)
    return Estimate(value=value, low=low, high=high, count=int(np.size(patients)), patients=count)


def _drawn(repeats: NDArray[np.int64], seed: int = 0) -> Numbers:
    """How many patients there are of each kind: as given, and then in each draw of as many with replacement."""
    drawn = np.random.default_rng(seed).multinomial(repeats.sum(), repeats / repeats.sum(), _DRAWS)
    return np.vstack([repeats, drawn], dtype=float)
