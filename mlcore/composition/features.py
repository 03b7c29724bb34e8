"""What a stone looks like, from its own pixels alone: the background gives away the scope, and the scope the class."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from mlcore import devices, weights
from mlcore.composition.base import Numbers, cut_out, remembered
from mlcore.examples import Sighting, Vector
from mlcore.masks import Mask, Picture
from mlcore.sam.placement import COLOUR_SPREAD, MEAN_COLOUR

BACKBONE = "facebook/dinov2-small"
_SIDE, _CELLS = 224, 16
_LAYERS = (3, 6, 9, 12)
_BINS = (64, 16, 16)
"""Stones run from red to yellow, so hue gets finer bins than saturation and value."""
COLOURS = sum(_BINS)


def describe(sighting: Sighting) -> Vector:
    """DINOv2's view of the stone, followed by its COLOURS colour bins. The mask must not be empty."""

    def compute() -> Vector:
        stone, mask, _ = cut_out(sighting)
        return np.concatenate([_texture(stone, mask), colours(stone[mask])])

    return remembered(sighting, "dino-colour-2", compute)


def colours(pixels: Picture) -> Vector:
    """Root histograms of hue, saturation and value for RGB pixels (count, 3)."""
    return np.sqrt(np.bincount(_colour_bins(pixels).ravel(), minlength=COLOURS) / len(pixels), dtype=np.float32)


def evidence(sighting: Sighting, slopes: Numbers) -> Numbers:
    """Each pixel's part in `slopes @ describe(sighting)`, less the stone's average, as (height, width).

    The means and deviations over DINOv2's cells, and the colour bins, are shared out exactly. The class tokens have
    no place in the picture, and are left out.
    """
    stone, mask, place = cut_out(sighting)
    tokens, _, mean, deviation = (each.numpy() for each in _statistics(stone, mask, _TURNS[:1]))
    _, by_mean, by_deviation = slopes[:-COLOURS].reshape(len(_LAYERS), 3, -1).transpose(1, 0, 2)
    offsets = tokens[:, 0, 1:] - mean
    cells = (by_mean[:, None] * offsets + by_deviation[:, None] * offsets**2 / deviation.clip(1e-3)).sum((0, 2))
    height, width = mask.shape
    side = max(height, width)
    square = cv2.resize(cells.reshape(_CELLS, _CELLS).astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
    heat = square[(side - height) // 2 :, (side - width) // 2 :][:height, :width][mask]
    heat += (slopes[-COLOURS:] / colours(stone[mask]).clip(1e-3))[_colour_bins(stone[mask])].sum(1)
    frame = np.zeros((sighting.shot.height, sighting.shot.width), np.float32)
    frame[place][mask] = heat - heat.mean()
    return cv2.GaussianBlur(frame, (0, 0), side / (3 * _CELLS)).astype(np.float32, copy=False)


def _colour_bins(pixels: Picture) -> np.ndarray:
    hsv = cv2.cvtColor(pixels[None], cv2.COLOR_RGB2HSV_FULL)[0]
    return hsv // (256 // np.array(_BINS)) + np.cumsum([0, *_BINS[:-1]])


_TURNS = (lambda square: square, lambda square: square.flip(-1, -2).mT)


def _texture(stone: Picture, mask: Mask) -> Vector:
    """For each layer: its class token, and its cells' mean and deviation over the stone. Averaged over the turns."""
    _, whole, mean, deviation = _statistics(stone, mask, _TURNS)
    return torch.cat([whole, mean, deviation], dim=2).mean(1).ravel().numpy()


def _statistics(stone: Picture, mask: Mask, turns: tuple[Any, ...]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The tokens (layers, turns, tokens, width), then three summaries (layers, turns, width)."""
    device = devices.best()
    square = torch.from_numpy((_squared(stone, _SIDE) - np.array(MEAN_COLOUR)) / COLOUR_SPREAD).float()
    cover = torch.from_numpy(_squared(mask.astype(np.float32), _CELLS)).clamp(1e-6, 1)
    shares = torch.stack([turn(cover / cover.sum()) for turn in turns]).flatten(1)[..., None]
    with torch.inference_mode(), devices.mixed_precision(device):
        pictures = torch.stack([turn(square.permute(2, 0, 1)) for turn in turns]).to(device)
        states = _backbone()(pictures, output_hidden_states=True).hidden_states
    tokens = torch.stack([states[layer] for layer in _LAYERS]).float().cpu()
    tokens = torch.nn.functional.layer_norm(tokens, tokens.shape[-1:])
    mean = (tokens[:, :, 1:] * shares).sum(2)
    return tokens, tokens[:, :, 0], mean, ((tokens[:, :, 1:] - mean[:, :, None]) ** 2 * shares).sum(2).sqrt()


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
