"""Frames drawn by chance, spread over patients."""

import numpy as np

from mlcore.selection.pool import Pick, Pool, turns

REASON = "Drawn at random"


def choose(pool: Pool, count: int, seed: int) -> list[Pick]:
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(~pool.taken))
    return [Pick(int(row), REASON) for row in turns(pool.patients, shuffled)[:count]]
