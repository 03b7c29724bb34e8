"""Which frames to trace next. A strategy is a plain function of a pool, a count and a seed."""

from collections.abc import Callable

from mlcore.selection import at_random, uncertain
from mlcore.selection.pool import Pick, Pool

Strategy = Callable[[Pool, int, int], list[Pick]]
"""At most `count` distinct frames that are not taken, best first; the same ones for the same seed."""

STRATEGIES: dict[str, Strategy] = {"uncertain": uncertain.choose, "random": at_random.choose}
