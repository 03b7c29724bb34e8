"""What the encoder makes of one picture."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

_LAYOUT = ((32, 4), (64, 8), (256, 16))


@dataclass(frozen=True, eq=False)
class Embedding:
    """Three feature maps, channels first, over the model's square input of side S."""

    fine: NDArray[np.float16]
    """(32, S/4, S/4)."""
    medium: NDArray[np.float16]
    """(64, S/8, S/8)."""
    coarse: NDArray[np.float16]
    """(256, S/16, S/16)."""

    @classmethod
    def blank(cls, size: int) -> Self:
        """Zeros, in the shapes that an input of this side gives."""
        return cls(*(np.zeros((depth, size // stride, size // stride), np.float16) for depth, stride in _LAYOUT))

    @property
    def pooled(self) -> NDArray[np.float16]:
        """(256,): small enough to keep for every frame."""
        return self.coarse.mean(axis=(1, 2), dtype=np.float32).astype(np.float16)

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({name: np.ascontiguousarray(values) for name, values in vars(self).items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**safetensors.numpy.load(data))
