"""The frames that the model is least sure of, spread over patients, without near-duplicates."""

import numpy as np

from mlcore.selection.pool import Pick, Pool, directions

_NEAR_DUPLICATE = 0.995
"""Two frames of one patient whose pooled vectors have this cosine show the same thing."""
_DISCOUNT = 0.5
"""Each pick scales the worth of its patient's other frames by this."""


def choose(pool: Pool, count: int, seed: int) -> list[Pick]:
    units = directions(pool.vectors)

    def look_alikes(row: int) -> np.ndarray:
        same_patient = np.flatnonzero(pool.patients == pool.patients[row])
        return same_patient[units[same_patient] @ units[row] >= _NEAR_DUPLICATE]

    is_open = ~pool.taken
    for taken in np.flatnonzero(pool.taken):
        is_open[look_alikes(int(taken))] = False
    # The speck of noise settles ties, and lets the discount spread frames whose uncertainty is 0.
    worth = pool.uncertainty + np.random.default_rng(seed).uniform(1e-9, 2e-9, len(units))
    picks: list[Pick] = []
    while len(picks) < count and is_open.any():
        row = int(np.where(is_open, worth, -1).argmax())
        rank = 1 + int((pool.uncertainty[~pool.taken] > pool.uncertainty[row]).sum())
        picks.append(
            Pick(row, f"Uncertainty {pool.uncertainty[row]:.0%}, number {rank} of {(~pool.taken).sum()} scored")
        )
        is_open[row] = False
        is_open[look_alikes(row)] = False
        worth[pool.patients == pool.patients[row]] *= _DISCOUNT
    return picks
