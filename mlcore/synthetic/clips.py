"""A scope that drifts over a stone or a papilla."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore.masks import Mask, Picture
from mlcore.synthetic import stones, tissue
from mlcore.synthetic.textures import Layer, blur

Outline = Literal["round", "octagon", "none"]

# The surfaces are this many fields across, which leaves the scope room to move.
_SURFACE_SPAN = 1.5
_LARGEST_SURFACE = 1400
_PARALLAX = 1.35


@dataclass(frozen=True)
class Scene:
    picture: Picture
    shapes: list[tuple[str, Mask]]
    """Label and true mask of each thing in view, back to front. A papilla's mask includes its plaques and plugs."""

    def mask(self, label: str = "stone") -> Mask:
        masks = [mask for name, mask in self.shapes if name == label]
        return np.any(masks, axis=0) if masks else np.zeros(self.picture.shape[:2], bool)


@dataclass(frozen=True)
class Clip:
    """An endless view of one subject. `kind` is one of KINDS, "papilla", or "empty" for the bare wall."""

    seed: int = 0
    kind: str = "whewellite"
    width: int = 320
    height: int = 240
    outline: Outline = "round"
    text: str = ""
    """Burned in at the top left, outside the field, as a recorder does."""
    view: str = "surface"
    burden: float = 1
    """Scales the area of a papilla's plaques."""

    def at(self, seconds: float) -> Scene:
        wall, stone = self._layers
        size = (self.width, self.height)
        camera = self._camera(seconds, 1)
        picture = cv2.warpAffine(wall[0], camera, size, borderMode=cv2.BORDER_REFLECT)
        shapes = self._in_view(wall[1], camera)
        if stone:
            camera = self._camera(seconds, _PARALLAX)
            nearer = cv2.warpAffine(stone[0], camera, size)
            clear = cv2.cvtColor(255 - nearer[..., 3], cv2.COLOR_GRAY2RGB)
            picture = cv2.add(cv2.multiply(picture, clear, scale=1 / 255), cv2.cvtColor(nearer, cv2.COLOR_RGBA2RGB))
            shapes += self._in_view(stone[1], camera)
        lit = cv2.add(cv2.multiply(picture, self._lamp, scale=1 / 220), self._caption)
        return Scene(np.asarray(lit, np.uint8), shapes)

    @property
    def lab_report(self) -> str:
        """The stone's composition, such as "whewellite 80%, weddellite 20%"; empty without a stone."""
        return stones.lab_report(np.random.default_rng(self.seed), self.kind) if self.kind in stones.KINDS else ""

    @cached_property
    def field(self) -> Mask:
        """The pixels that the scope shows."""
        x, y = self._offsets
        if self.outline == "octagon":
            return (np.maximum(x, y) < 1) & (x + y < 1.5)
        return x**2 + y**2 < (1 if self.outline == "round" else np.inf)

    @property
    def _diameter(self) -> float:
        short, long = sorted((self.width, self.height))
        return max(short, 0.75 * long) if self.outline == "none" else 0.96 * short

    @property
    def _side(self) -> int:
        return min(round(self._diameter * _SURFACE_SPAN), _LARGEST_SURFACE)

    @property
    def _offsets(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """How far each column and each row is from the middle, in radii of the field."""
        x, y = (np.abs(np.arange(n, dtype=np.float32) - (n - 1) / 2) for n in (self.width, self.height))
        return x * 2 / self._diameter, y[:, None] * 2 / self._diameter

    @cached_property
    def _lamp(self) -> Picture:
        x, y = self._offsets
        grain = np.random.default_rng(self.seed).standard_normal(self.field.shape, np.float32)
        brightness = (238 / (1 + 0.55 * (x**2 + y**2) ** 1.3) + 1.5 * grain) * self.field
        return np.dstack([brightness.astype(np.uint8)] * 3)

    @cached_property
    def _caption(self) -> Picture:
        caption = np.zeros((self.height, self.width, 3), np.uint8)
        scale = self.height / 900
        for row, line in enumerate(self.text.splitlines(), 1):
            corner = (round(20 * scale), round(48 * scale * row))
            cv2.putText(caption, line, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (230, 230, 230), 1, cv2.LINE_AA)
        caption[self.field] = 0
        return caption

    @cached_property
    def _layers(self) -> tuple["_Sprite", "_Sprite | None"]:
        random = np.random.default_rng([self.seed, *self.kind.encode()])
        wall = tissue.mucosa(random, self._side)
        if self.kind == "papilla":
            return _opaque(tissue.papilla(random, wall, self.burden)), None
        if self.kind == "empty":
            return _opaque(wall), None
        return _opaque(wall), _cut_out(stones.stone(random, self._side, self.kind, self.view))

    def _camera(self, seconds: float, nearness: float) -> NDArray[np.float64]:
        """The affine map from a surface to the frame. Nearer things move further."""
        random = np.random.default_rng(self.seed)
        rates, phases = random.uniform(0.5, 1.3, (2, 4)), random.uniform(0, 7, (2, 4))
        pan_x, pan_y, roll, zoom = np.sin(rates * seconds + phases).mean(axis=0)
        scale = self._diameter * _SURFACE_SPAN / self._side * (1.08 + 0.15 * zoom * nearness)
        middle = self._side / 2
        camera = cv2.getRotationMatrix2D((middle, middle), 28 * roll, scale)
        camera[:, 2] += np.array([self.width, self.height]) / 2 - middle
        camera[:, 2] += 0.13 * self._diameter * nearness * np.array([pan_x, pan_y])
        return np.asarray(camera, np.float64)

    def _in_view(self, shapes: list[tuple[str, Picture]], camera: NDArray[np.float64]) -> list[tuple[str, Mask]]:
        size = (self.width, self.height)
        moved = [(label, (cv2.warpAffine(cover, camera, size) > 127) & self.field) for label, cover in shapes]
        return [(label, mask) for label, mask in moved if mask.any()]


_Sprite = tuple[Picture, list[tuple[str, Picture]]]


def scene(seed: int = 0, kind: str = "whewellite", width: int = 320, height: int = 240) -> Scene:
    return Clip(seed, kind, width, height).at(0)


def _opaque(layer: Layer) -> _Sprite:
    covers = [(label, mask.astype(np.uint8) * 255) for label, mask in layer.shapes]
    return np.clip(layer.colour, 0, 255).astype(np.uint8), covers


def _cut_out(layer: Layer) -> _Sprite:
    """The layer's one shape with a soft shadow round it, as premultiplied RGBA."""
    colour, covers = _opaque(layer)
    cover = blur(layer.shapes[0][1].astype(np.float32), 0.0004)
    opacity = np.maximum(cover, np.minimum(1.1 * blur(cover, 0.014), 0.7))
    return np.dstack([colour * cover[..., None], 255 * opacity]).astype(np.uint8), covers
