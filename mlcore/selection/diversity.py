"""The frames that are least like those already traced, and least like each other."""

from mlcore.selection.pool import Pick, Pool, farthest


def choose(pool: Pool, count: int, seed: int) -> list[Pick]:
    rows = farthest(pool, pool.shuffled(seed), count)
    return [Pick(row, "The least like any frame traced or picked before it") for row in rows]
