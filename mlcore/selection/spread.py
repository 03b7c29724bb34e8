"""Frames drawn by chance, from each patient in turn."""

from mlcore.selection.pool import Pick, Pool, turns


def choose(pool: Pool, count: int, seed: int) -> list[Pick]:
    rows = turns(pool.patients, pool.shuffled(seed))[:count]
    return [Pick(int(row), "Drawn at random, from each patient in turn") for row in rows]
