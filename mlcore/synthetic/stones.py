"""Stones whose colour and relief follow their main mineral, loosely as they do in life."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from mlcore.synthetic.textures import Colour, Layer, blob, blur, cells, light, mix, noise


@dataclass(frozen=True)
class _Look:
    dark: Colour
    pale: Colour
    cells_across: int
    buds: float
    crystals: float
    grain: float
    gloss: float
    minor_mineral: str


_LOOKS = {
    "whewellite": _Look((66, 38, 22), (142, 96, 52), 32, 0.55, 0, 0.45, 0.85, "weddellite"),
    "weddellite": _Look((196, 140, 66), (252, 224, 156), 44, 0.12, 0.42, 0.4, 0.9, "whewellite"),
    "uric acid": _Look((196, 104, 38), (240, 168, 78), 14, 0.14, 0, 1.1, 0.2, "whewellite"),
    "struvite": _Look((190, 184, 166), (250, 248, 238), 26, 0.1, 0.3, 1.3, 0.25, "carbapatite"),
    "brushite": _Look((186, 156, 126), (238, 216, 188), 42, 0.5, 0, 0.4, 0.3, "carbapatite"),
    "cystine": _Look((186, 150, 56), (234, 210, 112), 75, 0.35, 0.12, 0.2, 0.85, "carbapatite"),
}
KINDS = tuple(_LOOKS)
_DEPOSIT = (226, 200, 152)
_LIT_BY_TISSUE = (176, 92, 66)


def stone(random: Generator, side: int, kind: str, view: str) -> Layer:
    look = _LOOKS[kind]
    radius = random.uniform(0.115, 0.165)
    distance = blob(random, side, random.uniform(0.46, 0.54, 2), radius, 0.085)
    to_centre, facets = cells(random, side, look.cells_across)
    relief = blur(look.crystals * facets - look.buds * np.minimum(to_centre, 1.1) ** 2, 0.0009)
    outline = distance - (relief - relief.mean()) * (0.8 / look.cells_across / radius)
    tone = 0.62 + 0.17 * noise(random, side, 12, 5) + 0.5 * relief
    height = 0.8 * radius * np.sqrt(np.clip(1.15 - distance**2, 0.01, None)) + relief / look.cells_across
    if view == "section":
        cut = np.clip((0.86 - distance) * 25, 0, 1)
        rings = np.sin(distance * random.uniform(24, 34) + 0.6 * noise(random, side, 16, 3))
        tone += cut * (0.26 * rings + 0.25 * distance - 0.5 * relief)
        height += cut * (0.5 * radius + 0.003 * noise(random, side, 16, 2) - height)
    height += look.grain * 0.0008 * noise(random, side, 90, 2)
    colour = mix(look.dark, look.pale, tone + random.uniform(-0.1, 0.1))
    colour = mix(colour, _DEPOSIT, np.clip(0.3 * noise(random, side, 20, 5) - 0.25, 0, 0.4))
    colour = mix(colour, _LIT_BY_TISSUE, np.clip(distance - 0.65, 0, 0.35))
    return Layer(light(colour, height, look.gloss), [("stone", outline < 1)])


def lab_report(random: Generator, kind: str) -> str:
    """What a lab might write for a stone that is mostly `kind`."""
    percent = int(random.choice([70, 80, 90, 100]))
    return f"{kind} {percent}%" + (f", {_LOOKS[kind].minor_mineral} {100 - percent}%" if percent < 100 else "")
