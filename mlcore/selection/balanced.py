"""Uncertainty mixed with diversity: frames that the segmenter doubts and that stand for other doubted frames."""

from collections import Counter
from itertools import compress

import numpy as np

from mlcore.selection.picking import Coverage, Picking
from mlcore.selection.pool import Pick, Pool

_RANDOM_EVERY = 5
"""Chance finds what the model is sure of and wrong about."""
_OWN_DOUBT = 1.0
_RARE_BELOW = 0.25
"""A label is rare if it is on fewer traced frames than this share of the commonest label's."""
_MOST_FAVOUR = 4.0
_LEAST_DOUBT = 0.01


def choose(pool: Pool, count: int, seed: int) -> list[Pick]:
    picking = Picking(pool, count, seed)
    coverage = Coverage(pool, picking.rows)
    looks = [pool.looks[row] for row in picking.rows]
    doubts = np.array([look.doubt for look in looks], np.float32).clip(_LEAST_DOUBT)
    seen = Counter(label for look in compress(pool.looks, pool.taken) for label in look.labels)
    while not picking.is_over():
        favours = {label: _favour(seen, label) for look in looks for label in look.labels}
        favour = np.array([max(map(favours.__getitem__, look.labels), default=1) for look in looks])
        is_random = len(picking.picks) % _RANDOM_EVERY == _RANDOM_EVERY - 1
        worth = (coverage.gains(doubts) + 1e-6) * doubts**_OWN_DOUBT * favour
        place = int((picking.allowed() if is_random else np.where(picking.allowed(), worth, -1)).argmax())
        look, others = looks[place], coverage.add(place)
        parts = [f"Uncertainty {look.doubt:.0%}"]
        if others:
            parts.append(f"stands for {others} similar frame{'s' * (others > 1)}")
        if favour[place] > 1:
            parts.append(f"may show {max(look.labels, key=favours.__getitem__)}, which is rare so far")
        picking.add(place, "Drawn at random, as a check on the model" if is_random else "; ".join(parts))
        seen.update(look.labels)
    return picking.in_turns()


def _favour(seen: Counter[str], label: str) -> float:
    return float(np.clip(_RARE_BELOW * max(seen.values(), default=0) / (seen[label] + 0.5), 1, _MOST_FAVOUR))
