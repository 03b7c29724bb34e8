"""Square patches inside a stone's mask, and the balancing of classes by their patches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore.composition.base import Cohort, Indices, Numbers, cut_out, remembered
from mlcore.examples import KnownStone, Sighting
from mlcore.masks import Mask, Picture

MOST_OVERLAP = 20
MOST_NOT_STONE = 0.1
_SMALLER_SIZES = (256, 200, 128, 96, 64, 48, 32, 16)
_BLUER_BY = 20
"""White stones and glare are level in all three channels, give or take the scope's colour cast."""


@dataclass(frozen=True)
class Patch:
    pixels: Picture
    is_stone: Mask
    place: tuple[slice, slice]
    """Its rows and columns in the frame."""


def instruments(pixels: Picture) -> Mask:
    """Stones and tissue are stronger in red or green than in blue. Fibres and baskets are not."""
    return pixels[..., 2].astype(np.int16) - np.maximum(pixels[..., 0], pixels[..., 1]) > _BLUER_BY


def room(is_stone: Mask, size: int) -> tuple[int, Mask]:
    """The largest size up to `size` that fits, or 0, and where such a patch's top left corner may lie."""
    sums = cv2.integral(is_stone.view(np.uint8))
    for side in (size, *(each for each in _SMALLER_SIZES if each < size)):
        stone = sums[side:, side:] - sums[:-side, side:] - sums[side:, :-side] + sums[:-side, :-side]
        if (fits := side**2 - stone <= MOST_NOT_STONE * side**2).any():
            return side, fits
    return 0, np.zeros((0, 0), bool)


def grid(fits: Mask, size: int) -> Indices:
    """The (row, column) corners of a regular grid, laid where it holds the most patches."""
    step = size - min(MOST_OVERLAP, size // 3)
    padded = np.pad(fits, [(0, -length % step) for length in fits.shape])
    counts = padded.reshape(len(padded) // step, step, -1, step).sum((0, 2))
    best = np.argwhere(counts == counts.max())
    top, left = best[len(best) // 2]
    return np.argwhere(fits[top::step, left::step]) * step + (top, left)


def cut(sighting: Sighting, size: int, most: int, *, is_spare: bool = False) -> list[Patch]:
    """Up to `most` patches of the grid, or spare ones from random places off it. Smaller ones if none fits."""
    pixels, mask, (rows, columns) = cut_out(sighting)
    is_stone = mask & ~instruments(pixels)
    size, fits = room(is_stone, size)
    if not size:
        return []
    corners = grid(fits, size)
    if is_spare:
        fits[tuple(corners.T)] = False
        corners = np.argwhere(fits)
    corners = corners[np.sort(np.random.default_rng(0).choice(len(corners), min(most, len(corners)), replace=False))]
    return [
        Patch(
            pixels[top : top + size, left : left + size],
            is_stone[top : top + size, left : left + size],
            np.s_[rows.start + top : rows.start + top + size, columns.start + left : columns.start + left + size],
        )
        for top, left in corners.tolist()
    ]


def cohort_and_size(examples: Sequence[KnownStone], settings: dict[str, Any]) -> tuple[Cohort, int]:
    """The stones that hold a patch, and the largest size, up to the setting, that nine sightings in ten hold."""

    def largest(sighting: Sighting) -> int:
        def measure() -> NDArray:
            pixels, mask, _ = cut_out(sighting)
            return np.array([room(mask & ~instruments(pixels), settings["patch_size"])[0]])

        return int(remembered(sighting, f"patch-room-1:{settings['patch_size']}", measure)[0])

    cohort = Cohort.of(examples, settings["view"], lambda sighting: largest(sighting) > 0)
    sizes = [largest(sighting) for stone in cohort.stones for sighting in stone.sightings]
    return cohort, int(np.quantile(sizes, 0.1, method="lower"))


def balanced(
    cohort: Cohort, rows_of: Callable[[KnownStone, bool], Numbers], balance: str, seed: int
) -> tuple[Numbers, Indices]:
    """The cohort's rows and their classes. `rows_of(stone, is_spare)` gives a row for each patch.

    Over-sampling tops every class up to the largest with spare patches, and repeats patches once those run out.
    """

    def of_class(name: str, is_spare: bool) -> Numbers:
        return np.concatenate([rows_of(stone, is_spare) for stone in cohort.stones if stone.composition == name])

    random = np.random.default_rng(seed)
    parts = [of_class(name, False) for name in cohort.classes]
    fewest, most = min(map(len, parts)), max(map(len, parts))
    for place, name in enumerate(cohort.classes):
        if balance == "under-sample":
            parts[place] = random.permutation(parts[place])[:fewest]
        elif balance == "over-sample" and len(parts[place]) < most:
            rows = np.concatenate([random.permutation(each) for each in (parts[place], of_class(name, True))])
            parts[place] = rows[np.arange(most) % len(rows)]
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))


def paint(sighting: Sighting, patches: Sequence[Patch], values: Sequence[Any]) -> Numbers:
    """A map of the frame from a number or a map for each patch, averaged where patches overlap."""
    total, cover = np.zeros((2, sighting.shot.height, sighting.shot.width), np.float32)
    for patch, value in zip(patches, values, strict=True):
        total[patch.place] += value
        cover[patch.place] += 1
    return total / cover.clip(1)
