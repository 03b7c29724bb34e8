"""Generated KUB radiographs with true masks: soft tissue, spine, ribs, pelvis, bowel gas and stones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import cv2
import numpy as np
from numpy.random import Generator

from mlcore.masks import Mask, Picture
from mlcore.media.film import Film, Spacing
from mlcore.synthetic.textures import Field, blur, noise

Place = Literal["kidney", "ureter", "bone", "pelvis"]
"""Where a stone lies: "bone" is over the spine or the hip, and "pelvis" is inside the pelvic ring."""
LABELS = ("stone", "spine", "pelvis")
BITS = 12
_WIDTH_MM = 350
_WINDOW = (450.0, 2750.0)
_VERTEBRAE = np.arange(0.025, 0.62, 0.083)
_HALF_PELVIS = (
    *((0, 0.655), (0.1, 0.645), (0.16, 0.6), (0.26, 0.575), (0.36, 0.61), (0.395, 0.68), (0.35, 0.76), (0.3, 0.82)),
    *((0.31, 0.9), (0.24, 0.93), (0.2, 0.99), (0.1, 0.99), (0, 0.965)),
)
_CENTRES: dict[Place, list[tuple[float, float]]] = {
    "kidney": [(0.2, 0.24), (0.22, 0.33), (0.18, 0.3)],
    "ureter": [(0.14, 0.43), (0.14, 0.52)],
    "bone": [(0.035, 0.44), (0.035, 0.525), (0.22, 0.68)],
    "pelvis": [(0.08, 0.84), (0.04, 0.87)],
}
"""From the midline and from the top, as shares of the film."""


@dataclass(frozen=True)
class Kub:
    film: Film
    spacing: Spacing
    shapes: list[tuple[str, Mask]]
    """From back to front: the pelvis, the spine, then each stone. Stones may lie over bone."""
    places: list[Place]
    """One for each stone."""

    @property
    def picture(self) -> Picture:
        return self.film.picture()

    def mask(self, label: str = "stone") -> Mask:
        found = [mask for name, mask in self.shapes if name == label]
        return np.any(found, axis=0) if found else np.zeros(self.film.levels.shape, bool)


def kub(seed: int, width: int = 512, height: int = 640, places: Sequence[Place] | None = None) -> Kub:
    """The same seed gives the same patient at any size. Without `places` there are one to three stones, anywhere."""
    random = np.random.default_rng([seed, 7])
    body = _Body(random, width, height)
    spine, spine_density = _spine(body)
    pelvis, pelvis_density = _pelvis(body)
    bone = blur(spine_density + pelvis_density + _ribs(body), 0.0012)
    density = _soft_tissue(body) + bone * (1 + 0.09 * body.noise(60, 2)) - _gas(body)
    if places is None:
        places = random.choice(get_args(Place), random.integers(1, 4), p=[0.45, 0.2, 0.15, 0.2]).tolist()
    spots = {place: [(side * x, y) for x, y in at for side in (-1, 1)] for place, at in _CENTRES.items()}
    shapes = [("pelvis", pelvis), ("spine", spine)]
    for place in places:
        shapes.append(("stone", _add_stone(body, density, spots[place].pop(random.integers(len(spots[place]))))))
    density = density * random.uniform(0.88, 1.08) + 0.008 * random.standard_normal((height, width), np.float32)
    levels = np.rint(350 + 3000 * density).clip(0, 2**BITS - 1).astype(np.uint16)
    millimetres = round(_WIDTH_MM / width, 4)
    return Kub(Film(levels, _WINDOW), (millimetres, millimetres), shapes, list(places))


class _Body:
    """One patient's place on the film. Points are (from the midline, from the top), as shares of the film."""

    def __init__(self, random: Generator, width: int, height: int) -> None:
        self.random, self.size = random, np.array([width, height])
        self._origin = np.array([0.5, 0]) + random.uniform(-0.035, 0.035, 2)
        self._scale, self._lean, self._bend = random.uniform(0.92, 1.05), *random.uniform(-0.03, 0.03, 2)

    def pixels(self, points: Any) -> Field:
        x, y = np.asarray(points, float).T
        x = x * self._scale + self._lean * (y - 0.5) + 0.5 * self._bend * np.sin(2 * np.pi * y)
        return (np.stack([x, y], -1) + self._origin) * self.size

    def canvas(self) -> Field:
        return np.zeros(self.size[::-1], np.float32)

    def noise(self, cells: int, octaves: int = 1) -> Field:
        return cv2.resize(noise(self.random, 256, cells, octaves), self.size.tolist(), interpolation=cv2.INTER_CUBIC)

    def fill(self, canvas: Field, outline: Any, value: float) -> Field:
        return cv2.fillPoly(canvas, [np.rint(self.pixels(outline)).astype(np.int32)], (value,))

    def stroke(self, canvas: Field, line: Any, value: float, share: float) -> Field:
        points = [np.rint(self.pixels(line)).astype(np.int32)]
        return cv2.polylines(canvas, points, False, (value,), max(1, round(share * self.size[0])))


def _oval(x: float, y: float, across: float, down: float, squareness: float = 1) -> Field:
    turns = np.linspace(0, 2 * np.pi, 49)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    return np.sign(circle) * np.abs(circle) ** (1 / squareness) * (across, down) + (x, y)


def _rounded(outline: Field) -> Field:
    for _ in range(3):
        following = np.roll(outline, -1, axis=0)
        outline = np.stack([0.75 * outline + 0.25 * following, 0.25 * outline + 0.75 * following], 1).reshape(-1, 2)
    return outline


def _soft_tissue(body: _Body) -> Field:
    trunk = body.fill(body.canvas(), _oval(0, 0.55, body.random.uniform(0.43, 0.5), 0.8, 3), 0.3)
    organs = body.fill(body.canvas(), _oval(-0.22, 0.04, 0.22, 0.15), 0.07)
    for side in (-1, 1):
        organs += body.fill(body.canvas(), _oval(side * 0.21, 0.28, 0.075, 0.125), 0.035)
        organs += body.fill(body.canvas(), [(side * 0.05, 0.15), (side * 0.17, 0.63), (side * 0.05, 0.63)], 0.03)
    return blur(trunk, 0.035) * (1 + 0.07 * body.noise(4, 4)) + blur(organs, 0.005)


def _spine(body: _Body) -> tuple[Mask, Field]:
    column, details = body.canvas(), body.canvas()
    body.fill(column, [(side * 0.052, y) for side in (-1, 1) for y in np.linspace(-0.05, 0.65, 15)[::side]], 0.13)
    for y in _VERTEBRAE:
        half = 0.056 + 0.022 * y
        body.fill(column, outline := _oval(0, y, half, 0.033, 3.5), 0.23)
        body.stroke(details, outline, 0.06, 0.004)
        body.fill(details, _oval(0, y + 0.022, 0.009, 0.02), 0.09)
        for side in (-1, 1):
            # Pedicles seen end on are the classic look-alikes of a stone.
            body.stroke(details, _oval(side * 0.04, y - 0.01, 0.01, 0.012), 0.08, 0.004)
            if y > 0.2:
                body.stroke(column, [(side * (half + 0.008), y - 0.006), (side * 0.105, y - 0.01)], 0.08, 0.018)
    return column > 0, column + details


def _pelvis(body: _Body) -> tuple[Mask, Field]:
    half = np.array(_HALF_PELVIS) + body.random.normal(0, 0.004, (len(_HALF_PELVIS), 2))
    outline = _rounded(np.concatenate([half, half[-2:0:-1] * (-1, 1)]))
    bone = body.stroke(body.fill(body.canvas(), outline, 0.17), outline, 0.23, 0.007)
    body.fill(bone, _rounded(np.array([(-0.14, 0.65), (0.14, 0.65), (0.07, 0.79), (-0.07, 0.79)])), 0.26)
    for hole in (_oval(0, 0.845, 0.165, 0.075), _oval(-0.135, 0.952, 0.04, 0.02), _oval(0.135, 0.952, 0.04, 0.02)):
        body.fill(body.stroke(bone, hole, 0.25, 0.012), hole, 0)
    hips = body.canvas()
    for side in (-1, 1):
        body.stroke(hips, [(side * 0.29, 0.89), (side * 0.39, 0.98), (side * 0.39, 1.1)], 0.14, 0.085)
    return bone > 0, bone + hips


def _ribs(body: _Body) -> Field:
    ribs, along = body.canvas(), np.linspace(0, 1, 12)
    for y, length in zip((-0.14, -0.058, *_VERTEBRAE[:2]), (0.37, 0.37, 0.35, 0.24), strict=True):
        for side in (-1, 1):
            line = np.column_stack([side * (0.07 + length * along), y + 0.62 * length * along**1.7])
            body.stroke(ribs, line, 0.07, 0.024)
    return ribs


def _gas(body: _Body) -> Field:
    gas = body.canvas()
    for _ in range(body.random.integers(5, 10)):
        start, heading = body.random.uniform((-0.3, 0.12), (0.3, 0.8)), body.random.normal(0, 0.016, 2)
        for centre in start + np.cumsum(heading + body.random.normal(0, 0.011, (6, 2)), axis=0):
            across, down = body.random.uniform(0.012, 0.034, 2)
            body.fill(gas, _oval(centre[0], centre[1], across, down), body.random.uniform(0.06, 0.12))
    return blur(gas, 0.004) * (1 + 0.2 * body.noise(40))


def _add_stone(body: _Body, density: Field, spot: tuple[float, float]) -> Mask:
    """4 to 14 mm across, but never under 3 pixels."""
    random = body.random
    radius = max(random.uniform(2, 7) * body.size[0] / _WIDTH_MM, 1.8)
    turns = np.linspace(0, 2 * np.pi, 7, endpoint=False) + random.uniform(0, 1)
    corners = np.column_stack([np.cos(turns), np.sin(turns)]) * random.uniform(0.85, 1.3, (7, 1)) * radius
    outline = _rounded(corners) + body.pixels(spot + random.uniform(-0.009, 0.009, 2))
    stone = cv2.fillPoly(body.canvas(), [np.rint(outline).astype(np.int32)], (1,))
    density += random.uniform(0.08, 0.24) * cv2.GaussianBlur(stone, (0, 0), max(0.5, radius / 12))
    return np.asarray(stone > 0)
