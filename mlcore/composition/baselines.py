"""Three ways to name a composition without looking at the stone. A model is worth only what it adds to them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlcore import masks
from mlcore.composition import dino_colour
from mlcore.composition.settings import BASELINES
from mlcore.evaluation.classes import Caller
from mlcore.examples import Call, KnownStone, Sighting
from mlcore.monitor import Progress

TITLES = {name: title.capitalize() for name, title in BASELINES.items()}
_MARGIN = 0.1
"""Of the stone's box, on each side, for a loose outline and the stone's own glow."""


def train(stones: Sequence[KnownStone], *, seed: int, progress: Progress) -> dict[str, Caller]:
    """By the names in TITLES. `scope_only` is absent if no stone's scope is named."""
    background = dino_colour.train([_around(stone) for stone in stones], seed=seed, progress=progress)
    commonest = _commonest(stones)
    by_scope = {
        scope: _commonest([stone for stone in stones if stone.scope == scope])
        for scope in {stone.scope for stone in stones} - {""}
    }
    callers: dict[str, Caller] = {"commonest_class": lambda stone: commonest}
    if by_scope:
        callers["scope_only"] = lambda stone: by_scope.get(stone.scope, commonest)
    callers["background_only"] = lambda stone: background.predict(_around(stone).sightings)
    return callers


def _commonest(stones: Sequence[KnownStone]) -> Call:
    counts = Counter(sorted(stone.composition for stone in stones))
    chances = {name: count / len(stones) for name, count in counts.items()}
    name = counts.most_common(1)[0][0]
    return Call(name, chances[name], True, chances)


def _around(stone: KnownStone) -> KnownStone:
    """The stone with each mask swapped for the rest of the field. A box is cut out: an outline shows the stone."""

    def surroundings(sighting: Sighting) -> Sighting:
        shot = sighting.shot
        mask = np.zeros((shot.height, shot.width), bool)
        left, top, right, bottom = shot.crop
        mask[top:bottom, left:right] = True
        rim = mask.copy()
        rim[top + 1 : bottom - 1, left + 1 : right - 1] = False
        left, top, right, bottom = masks.bounds(sighting.counts, shot.height, shot.width)
        across, down = round(_MARGIN * (right - left)), round(_MARGIN * (bottom - top))
        mask[max(top - down, 0) : bottom + down, max(left - across, 0) : right + across] = False
        # Where the stone's box fills the field, only the field's outermost pixels are left to look at.
        return sighting._replace(counts=masks.encode(mask if mask.any() else rim))

    return replace(stone, sightings=[surroundings(sighting) for sighting in stone.sightings])
