"""Pictures as stored bytes."""

import hashlib

import cv2
import numpy as np
from numpy.typing import NDArray

from mlcore.masks import Picture
from mlcore.media.base import shrunk

THUMBNAIL_SIDE = 320


def png(picture: Picture, *, grey: bool = False) -> bytes:
    return cv2.imencode(".png", picture[..., 0])[1].tobytes() if grey else _encoded(".png", picture)


def jpeg(picture: Picture, longest: int = THUMBNAIL_SIDE) -> bytes:
    return _encoded(".jpg", shrunk(picture, longest), cv2.IMWRITE_JPEG_QUALITY, 85)


def pixel_hash(picture: NDArray) -> str:
    digest = hashlib.sha256(str(picture.shape).encode())
    digest.update(np.ascontiguousarray(picture).data)
    return digest.hexdigest()


def is_one_colour(picture: Picture) -> bool:
    return bool(cv2.inRange(picture, picture[0, 0], picture[0, 0]).all())


def _encoded(suffix: str, picture: Picture, *options: int) -> bytes:
    return cv2.imencode(suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), options)[1].tobytes()
