"""What `bench --seed` asked for. The product was developed against seed 0, so any other gives fresh inputs."""

import os

VARIABLE = "LITHOTRACE_BENCHMARK_SEED"
"""Drills run in processes of their own, which inherit it."""
_APART = 10_000


def seeded(number: int = 0) -> int:
    """A seed for a split, a scene or a drill. No two `--seed`s share one."""
    return _APART * int(os.environ.get(VARIABLE, 0)) + number
