"""The frames whose stone the classifier can least tell."""

from mlcore.selection.pool import Pick, Pool


def choose(pool: Pool, count: int, seed: int) -> list[Pick]:
    return pool.highest("composition", count, seed, "The stone's composition is {:.0%} uncertain")
