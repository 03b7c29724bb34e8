"""How much of a papilla its plaques and plugs cover, whether their shapes overlap it or are cut out of it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from mlcore import masks
from mlcore.masks import Mask
from mlcore.segmentation.pieces import regions

LESIONS = ("plaque", "plug")
_HIDDEN, _BARE = 0, 1
_CODES = {"plaque": 2, "plug": 3}
_LEAST_SHARE_OF_A_PART = 0.5


@dataclass(frozen=True)
class Scheme:
    """What a study's labels mean for coverage."""

    papilla: int
    lesions: Mapping[str, int]
    """The label of each of LESIONS that the study has."""
    on_papilla: Sequence[int]
    """Every label that lies on a papilla, the lesions included."""
    stack: Sequence[int]
    """All the labels, from the lowest layer up."""


@dataclass(frozen=True)
class Coverage:
    whole: int
    """The pixels of the papilla with all that lies on it, less what a stone hides. 0 if there is no papilla."""
    sizes: Mapping[str, Sequence[int]]
    """For each kind of lesion that was traced, the pixels of each separate one, largest first."""
    parts: int
    """The papillae of about the largest one's size. With several, which of them was meant is unknown."""

    def percent(self, lesion: str) -> float | None:
        return 100 * sum(self.sizes[lesion]) / self.whole if self.whole and lesion in self.sizes else None


@dataclass(frozen=True)
class Burden:
    """One kind of lesion, over the papillae on which it was traced."""

    papillae: int
    mean_percent: float
    """Each papilla weighs the same."""
    pooled_percent: float
    """Each pixel weighs the same, so a papilla seen from close by weighs more."""
    count: int
    pixels: int
    papilla_pixels: int
    largest_percent: float
    """The largest single lesion, as a share of its own papilla."""


def measure(traced: Mapping[int, str], scheme: Scheme, height: int, width: int) -> Coverage | None:
    """Of the largest papilla, since a neighbour may be in view too. None if the papilla is unknown.

    `traced` has the counts of each label that is known, empty masks included.
    """
    if scheme.papilla not in traced:
        return None
    codes = flattened(traced, scheme, height, width)
    # The two sides of a stone that lies across a papilla are one papilla.
    above = [traced[label] for label in scheme.stack[scheme.stack.index(scheme.papilla) :] if label in traced]
    count, areas = regions((codes != _HIDDEN) | masks.decode(masks.union(above, height, width), height, width))
    pixels = np.bincount(areas[codes != _HIDDEN], minlength=count)
    codes[areas != pixels.argmax()] = _HIDDEN
    return Coverage(
        whole=int(pixels.max()),
        sizes={name: _sizes(codes == _CODES[name]) for name, label in scheme.lesions.items() if label in traced},
        parts=int(np.count_nonzero(pixels > _LEAST_SHARE_OF_A_PART * pixels.max())),
    )


def flattened(traced: Mapping[int, str], scheme: Scheme, height: int, width: int) -> np.ndarray:
    """What shows at each pixel. Lesions that touch no papilla, as a model may give, are left out."""
    shown = {
        label: masks.decode(traced[label], height, width)
        for label in scheme.stack
        if label in traced and masks.area(traced[label], height, width)
    }
    if scheme.papilla not in shown:
        return np.zeros((height, width), np.uint8)
    family = [label for label in scheme.stack if label == scheme.papilla or label in scheme.on_papilla]
    code = dict.fromkeys(family, _BARE) | {label: _CODES[name] for name, label in scheme.lesions.items()}
    # Whatever layers the study has chosen, a papilla is under what lies on it.
    layer = {label: place for place, label in enumerate(scheme.stack)}
    layer[scheme.papilla] = layer[family[0]]
    codes = masks.flatten(((layer[each], code.get(each, _HIDDEN), shown[each]) for each in shown), height, width)
    codes[strays(shown[scheme.papilla], [shown[label] for label in family if label in shown])] = _HIDDEN
    return codes


def lesion_mask(codes: np.ndarray, lesion: str) -> Mask:
    """From what `flattened` gives."""
    return codes == _CODES[lesion]


def strays(host: Mask, guests: Collection[Mask]) -> Mask:
    """The guests' pixels that join the host neither directly nor through another guest.

    Touching is enough, since an object map has no papilla under a plaque.
    """
    count, parts = regions(np.any([host, *guests], axis=0))
    is_stray = np.ones(count, bool)
    is_stray[0] = is_stray[parts[host]] = False
    return is_stray[parts] if is_stray.any() else np.zeros(host.shape, bool)


def burden(coverages: Iterable[Coverage], lesion: str) -> Burden | None:
    """None if the lesion was traced on no papilla, which is not 0%."""
    pairs = [(each.sizes[lesion], each.whole) for each in coverages if each.whole and lesion in each.sizes]
    if not pairs:
        return None
    pixels, papilla_pixels = sum(sum(sizes) for sizes, _ in pairs), sum(whole for _, whole in pairs)
    return Burden(
        papillae=len(pairs),
        mean_percent=fmean(100 * sum(sizes) / whole for sizes, whole in pairs),
        pooled_percent=100 * pixels / papilla_pixels,
        count=sum(len(sizes) for sizes, _ in pairs),
        pixels=pixels,
        papilla_pixels=papilla_pixels,
        largest_percent=max(100 * max(sizes, default=0) / whole for sizes, whole in pairs),
    )


def is_high(percent: float, threshold: float) -> bool:
    """At the threshold or above it, whatever the last bit of a mean."""
    return round(percent, 9) >= threshold


def _sizes(mask: Mask) -> list[int]:
    return sorted(np.bincount(regions(mask)[1][mask])[1:].tolist(), reverse=True)
