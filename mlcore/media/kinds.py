"""Telling radiographs from a scope's colour pictures."""

from enum import Enum, auto

import cv2
import numpy as np

from mlcore.errors import Refusal
from mlcore.masks import Picture
from mlcore.media.base import Media, fitted, spread
from mlcore.media.volume import Volume

_RADIOLOGY = {"CR", "DX", "RG", "RF", "XA", "CT", "MR", "MG", "NM", "PT", "US"}
_VISIBLE_LIGHT = {"ES", "XC", "GM", "SM"}
_SAMPLES = 5
_WORKING_SIDE = 64
"""Averaging down to this removes a JPEG's or a scanner's colour noise."""
_BLACK, _DARK, _WHITE = 8, 32, 245
_FAINT_TINT, _CLEAR_TINT = 2, 4


class Kind(Enum):
    COLOUR = auto()
    RADIOGRAPH = auto()


def kind_of(media: Media) -> Kind | None:
    """None where it could be either: too dark or blank to tell, or grey from a source that scopes use too."""
    seen = {_kind(picture) for _, picture in media.pictures(spread(media.cheap_times, _SAMPLES))}
    modality = media.tags.get("Modality")
    if Kind.COLOUR in seen:
        return Kind.COLOUR
    if modality in _RADIOLOGY:
        return Kind.RADIOGRAPH
    may_be_scope = media.moving or modality in _VISIBLE_LIGHT or isinstance(media, Volume)
    return Kind.RADIOGRAPH if Kind.RADIOGRAPH in seen and not may_be_scope else None


def admit(media: Media, *, radiograph: bool, allow_grey: bool = False) -> None:
    """Refuse a file of the other kind than its study. From here on, a radiograph's pictures are plain grey.

    With `allow_grey`, only a file that says it comes from radiology is refused as endoscopy.
    """
    if radiograph and kind_of(media) is Kind.COLOUR:
        raise Refusal(
            "This is in colour, but the study holds radiographs. Use an endoscopy study for it or, if it is a tinted "
            "scan of a film, save it in greyscale."
        )
    is_plain_video = media.moving and "Modality" not in media.tags
    is_radiology = media.tags.get("Modality") in _RADIOLOGY
    if not radiograph and (is_radiology or not (is_plain_video or allow_grey)) and kind_of(media) is Kind.RADIOGRAPH:
        remedy = "" if is_radiology else " or, if a scope took it, allow grey pictures (--allow-grey)"
        raise Refusal(
            "This is a radiograph or another grey picture, but the study holds colour endoscopy. Use a radiograph "
            f"study for it{remedy}."
        )
    media.radiograph = radiograph


def _kind(picture: Picture) -> Kind | None:
    height, width = picture.shape[:2]
    stride = max(1, max(height, width) // (8 * _WORKING_SIDE))
    fewer = picture[::stride, ::stride].astype(np.float32)
    small = cv2.resize(fewer, fitted(width, height, _WORKING_SIDE), interpolation=cv2.INTER_AREA)
    levels = small.max(axis=2)
    tints = (levels - small.min(axis=2))[levels > _BLACK]
    if not tints.size:
        return None
    # A coloured arrow or label on a film covers little of it.
    if (clear := np.mean(tints > _CLEAR_TINT)) > 0.1:
        return Kind.COLOUR
    shows_something = np.mean((levels > _DARK) & (levels < _WHITE)) > 0.15 and np.ptp(levels) > _DARK
    return Kind.RADIOGRAPH if shows_something and clear < 0.02 and np.mean(tints > _FAINT_TINT) < 0.2 else None
