"""Which frames to trace next. A strategy is a plain function of a pool, a count and a seed."""

from collections.abc import Callable
from typing import NamedTuple

from mlcore.errors import Refusal
from mlcore.selection import at_random, balanced, clusters, composition, disagreement, diversity, entropy, spread
from mlcore.selection.pool import Pick, Pool


class Strategy(NamedTuple):
    title: str
    choose: Callable[[Pool, int, int], list[Pick]]
    """At most `count` distinct frames that are not taken, best first; the same ones for the same seed."""
    reads_looks: bool = True
    """If so, it chooses from a shortlist that the models have looked at."""
    passes: int = 0
    """Of the segmenter over each frame, with dropout."""
    needs_classifier: bool = False


STRATEGIES = {
    "balanced": Strategy("Uncertain and varied", balanced.choose),
    "entropy": Strategy("Highest entropy", entropy.choose),
    "disagreement": Strategy("Dropout disagreement", disagreement.choose, passes=disagreement.PASSES),
    "composition": Strategy("Uncertain composition", composition.choose, needs_classifier=True),
    "diversity": Strategy("Least like the traced frames", diversity.choose, reads_looks=False),
    "clusters": Strategy("Typical of each cluster", clusters.choose, reads_looks=False),
    "spread": Strategy("Random, spread over patients", spread.choose, reads_looks=False),
    "random": Strategy("Random", at_random.choose, reads_looks=False),
}
DEFAULT = "balanced"
START = "clusters"
"""What chooses while there is no model."""


def strategy(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise Refusal(f"There is no strategy “{name}”. Choose from {', '.join(STRATEGIES)}.")
    return STRATEGIES[name]
