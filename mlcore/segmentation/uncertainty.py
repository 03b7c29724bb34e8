"""How unsure a segmenter is, from the chances that it gives each place."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mlcore.examples import Outline

Chances = NDArray[np.float32]
MAP_SIDE = 128
_HAZE = 0.05
_SPECK_SHARE = 0.0015
"""Added to both sides of a Dice, so that an empty frame is not in doubt."""


@dataclass(frozen=True, eq=False)
class Survey:
    """An answer for one frame, and how far to trust it. Each figure runs from 0 (sure) to 1, for the worst label."""

    outline: Outline
    map: Chances
    """(MAP_SIDE, MAP_SIDE): each place's entropy, stretched over the shot's crop."""
    entropy: float
    """The mean over the field."""
    disagreement: float
    """Between passes with dropout; 0 if none was asked for."""


def bits(chances: Chances) -> Chances:
    """Each chance's entropy."""
    both = np.stack([chances, 1 - chances]).clip(min=1e-12)
    return (-both * np.log2(both)).sum(0).clip(0, 1)


def doubt(chances: Chances) -> float:
    """One minus the Dice that the thresholded mask would score if `chances` were true, ignoring faint haze."""
    speck = _SPECK_SHARE * chances.size
    chances = chances[chances > _HAZE]
    inside = chances > 0.5
    return 1 - float((2 * chances[inside].sum() + speck) / (inside.sum() + chances.sum() + speck))


def disagreement(passes: NDArray[np.bool_]) -> float:
    """One minus the mean Dice between each of (passes, height, width) masks and their majority."""
    majority = passes.mean(0) > 0.5
    speck = _SPECK_SHARE * majority.size
    shared, sizes = (passes & majority).sum((1, 2)), passes.sum((1, 2)) + majority.sum()
    return 1 - float(np.mean((2 * shared + speck) / (sizes + speck)))
