"""The frames whose outline changes most when parts of the segmenter are dropped at random."""

from mlcore.selection.pool import Pick, Pool

PASSES = 8


def choose(pool: Pool, count: int, seed: int) -> list[Pick]:
    return pool.highest("disagreement", count, seed, "Passes with dropout differ by {:.0%}")
