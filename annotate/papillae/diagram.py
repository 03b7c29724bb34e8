"""Where each papilla sits in the drawing of a kidney, which is 220 by 320 with a right kidney's hilum on the right."""

from dataclasses import dataclass
from math import cos, radians, sin

from annotate.cases.models import Side
from annotate.papillae.summaries import Group

_WIDTH = 220
_CENTRE, _RADII = (132, 160), (80, 108)
_ARCS = {"upper": (64, 138), "middle": (142, 218), "lower": (222, 296)}
"""In degrees, anticlockwise from the hilum."""
_ROOM, _LARGEST = 56, 25
_REACH_OF_A_MAJOR_CALYX = 0.42

Spot = tuple[float, float]


@dataclass(frozen=True)
class Disc:
    papilla: Group
    centre: Spot
    scale: float


@dataclass(frozen=True)
class Calyx:
    pole: Group
    root: Spot
    fork: Spot
    end: Spot
    discs: list[Disc]


def calyces(kidney: Group) -> list[Calyx]:
    def spot(degrees: float, reach: float = 1) -> Spot:
        x = _CENTRE[0] + reach * _RADII[0] * cos(radians(degrees))
        y = _CENTRE[1] - reach * _RADII[1] * sin(radians(degrees))
        return round(x if kidney.side == Side.RIGHT else _WIDTH - x, 1), round(y, 1)

    found = []
    for pole in kidney.parts:
        (first, last), count = _ARCS[pole.pole], len(pole.parts)
        discs = [
            Disc(each, spot(first + (last - first) * (place + 0.5) / count), round(min(1, _ROOM / count / _LARGEST), 2))
            for place, each in enumerate(pole.parts)
        ]
        middle = (first + last) / 2
        found.append(Calyx(pole, spot(0, 0.15), spot(middle, _REACH_OF_A_MAJOR_CALYX), spot(middle), discs))
    return found
