"""A mapping video: the scope visits one papilla after another, and is steady only some of the time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mlcore.synthetic.clips import Clip, Scene

Place = tuple[str, str, int]
"""Side, pole and number."""
BOTH_KIDNEYS: tuple[Place, ...] = tuple(
    (side, pole, 1) for side in ("right", "left") for pole in ("upper", "middle", "lower")
)
_MOST_BLUR = 0.012
_SECONDS_A_SHAKE = 1.1


@dataclass(frozen=True)
class Tour:
    seed: int = 0
    places: Sequence[Place] = BOTH_KIDNEYS
    burden: float = 1
    """The patient's usual plaque, about which their papillae vary. See `Clip`."""
    width: int = 320
    height: int = 240
    seconds_each: float = 3
    text: str = ""

    @property
    def seconds(self) -> float:
        return self.seconds_each * len(self.places)

    def middle_ms(self, stop: int) -> int:
        """A moment at which a person would mark that papilla."""
        return round(1000 * self.seconds_each * (stop + 0.5))

    def stop_at(self, seconds: float) -> int:
        return min(int(seconds / self.seconds_each), len(self.places) - 1)

    def at(self, seconds: float) -> Scene:
        scene = self._clips[self.stop_at(seconds)].at(seconds)
        if not (blur := self.shake(seconds) * _MOST_BLUR * self.height):
            return scene
        picture = scene.picture.copy()
        field = self._clips[0].field
        picture[field] = cv2.GaussianBlur(scene.picture, (0, 0), blur)[field]
        return Scene(picture, scene.shapes)

    def shake(self, seconds: float) -> float:
        """From 0, for a steady scope, to 1."""
        return max(0, float(np.sin(2 * np.pi * seconds / _SECONDS_A_SHAKE + self.seed)))

    @cached_property
    def _clips(self) -> list[Clip]:
        burdens = self.burden * np.random.default_rng(self.seed).uniform(0.4, 1.6, len(self.places))
        return [
            Clip(1009 * self.seed + stop, "papilla", self.width, self.height, text=self.text, burden=float(burden))
            for stop, burden in enumerate(burdens)
        ]
