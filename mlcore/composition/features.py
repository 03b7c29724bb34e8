"""What a stone looks like, from its own pixels alone: the background gives away the scope, and the scope the class."""

import hashlib
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import torch

from mlcore import devices, masks, weights
from mlcore.examples import Shot, Vector
from mlcore.masks import Mask, Picture
from mlcore.sam.placement import COLOUR_SPREAD, MEAN_COLOUR

BACKBONE = "facebook/dinov2-small"
_SIDE, _PATCH = 224, 14
_BINS = 16


def describe(shot: Shot, counts: str) -> Vector:
    """DINOv2's class token and mean stone patch, then colour histograms. The mask must not be empty."""

    def compute() -> Vector:
        left, top, right, bottom = masks.bounds(counts, shot.height, shot.width)
        mask = masks.decode(counts, shot.height, shot.width)[top:bottom, left:right]
        stone = shot.pixels()[top:bottom, left:right] * mask[..., None]
        return np.concatenate([_texture(stone, mask), colours(stone[mask])])

    return shot.remembered(f"dino-colour-1:{hashlib.sha256(counts.encode()).hexdigest()}", compute)


def colours(pixels: Picture) -> Vector:
    """Root histograms of hue, saturation and value for RGB pixels (count, 3)."""
    channels = cv2.cvtColor(pixels[None], cv2.COLOR_RGB2HSV_FULL)[0].T
    # Stones run from red to yellow, so hue gets finer bins.
    shares = [
        np.bincount(channel // (256 // bins), minlength=bins) / len(pixels)
        for channel, bins in zip(channels, (4 * _BINS, _BINS, _BINS), strict=True)
    ]
    return np.sqrt(np.concatenate(shares), dtype=np.float32)


def _texture(stone: Picture, mask: Mask) -> Vector:
    device = devices.best()
    square = (_squared(stone, _SIDE) - np.float32(MEAN_COLOUR)) / np.float32(COLOUR_SPREAD)
    cover = _squared(mask.astype(np.float32), _SIDE // _PATCH).ravel() + 1e-6
    with torch.inference_mode(), devices.mixed_precision(device):
        tokens = _backbone()(torch.from_numpy(square).permute(2, 0, 1)[None].to(device)).last_hidden_state
    whole, patches = np.split(tokens[0].float().cpu().numpy(), [1])
    return np.concatenate([whole[0], cover @ patches / cover.sum()])


def _squared(values: np.ndarray, side: int) -> np.ndarray:
    """Centred on a black square, keeping its shape, and resized."""
    height, width = values.shape[:2]
    down, across = max(width - height, 0), max(height - width, 0)
    padded = cv2.copyMakeBorder(
        values, down // 2, down - down // 2, across // 2, across - across // 2, cv2.BORDER_CONSTANT, value=0
    )
    return cv2.resize(padded, (side, side), interpolation=cv2.INTER_AREA if len(padded) > side else cv2.INTER_CUBIC)


@lru_cache
def _backbone() -> Any:
    from transformers import Dinov2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    return Dinov2Model.from_pretrained(weights.folder(BACKBONE)).to(devices.best()).eval()
