"""The most typical frame of each cluster of embeddings, largest cluster first. It needs no model."""

import numpy as np

from mlcore.selection.picking import Coverage, Picking
from mlcore.selection.pool import Pick, Pool


def choose(pool: Pool, count: int, seed: int) -> list[Pick]:
    """Greedy k-medoids, in which taken frames are medoids already. Any first part of the picks is a good start."""
    picking = Picking(pool, count, seed)
    coverage, weights = Coverage(pool, picking.rows), np.ones(len(picking.rows), np.float32)
    while not picking.is_over():
        place = int(np.where(picking.allowed(), coverage.gains(weights), -1).argmax())
        others = coverage.add(place)
        picking.add(place, f"Typical of a cluster of {others + 1} frames" if others else "Unlike the other frames")
    return picking.in_turns()
