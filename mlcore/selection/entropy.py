"""The frames on which the segmenter's chances are nearest to even."""

from mlcore.selection.pool import Pick, Pool


def choose(pool: Pool, count: int, seed: int) -> list[Pick]:
    return pool.highest("entropy", count, seed, "Entropy of {:.3f} bits a pixel")
