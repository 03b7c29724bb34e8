"""Frames drawn by chance, each as likely as any other."""

from mlcore.selection.pool import Pick, Pool


def choose(pool: Pool, count: int, seed: int) -> list[Pick]:
    return [Pick(int(row), "Drawn at random") for row in pool.shuffled(seed)[:count]]
