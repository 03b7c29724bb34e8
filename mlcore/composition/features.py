"""What a stone looks like, from its own pixels alone: the background gives away the scope, and the scope the class."""

from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from mlcore import devices, weights
from mlcore.composition.base import Numbers, cut_out, remembered
from mlcore.composition.settings import BACKBONES
from mlcore.examples import Sighting, Vector
from mlcore.masks import Mask, Picture
from mlcore.sam.placement import COLOUR_SPREAD, MEAN_COLOUR

_SIDE, _DINO_CELLS = 224, 16
_DINO_LAYERS = (3, 6, 9, 12)
_BINS = (64, 16, 16)
"""Stones run from red to yellow, so hue gets finer bins than saturation and value."""
COLOURS = sum(_BINS)
PARTS = (2 * 384 * len(_DINO_LAYERS), 2 * (96 + 192 + 384 + 768), COLOURS)
"""The lengths of what DINOv2, ConvNeXt and the colour bins give to a description."""


def describe(sighting: Sighting) -> Vector:
    """The three PARTS. The mask must not be empty."""

    def compute() -> Vector:
        stone, mask, _ = cut_out(sighting)
        return np.concatenate([_texture(stone, mask), colours(stone[mask])])

    return remembered(sighting, "dino-colour-3", compute)


def colours(pixels: Picture) -> Vector:
    """Root histograms of hue, saturation and value for RGB pixels (count, 3)."""
    return np.sqrt(np.bincount(_colour_bins(pixels).ravel(), minlength=COLOURS) / len(pixels), dtype=np.float32)


def evidence(sighting: Sighting, slopes: Numbers) -> Numbers:
    """Each pixel's part in `slopes @ describe(sighting)`, less the stone's average, as (height, width)."""
    stone, mask, place = cut_out(sighting)
    height, width = mask.shape
    side = max(height, width)
    square, start = np.zeros((side, side), np.float32), 0
    for layer in _layers(stone, mask):
        by_mean, by_deviation = slopes[start : (start := start + 2 * layer.cells.shape[-1])].reshape(2, -1)
        offsets = layer.cells - layer.mean
        cells = (by_mean * offsets + by_deviation * offsets**2 / layer.deviation.clip(1e-3)).sum(-1).mean(0)
        square += cv2.resize(cells.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
    heat = square[(side - height) // 2 :, (side - width) // 2 :][:height, :width][mask]
    heat += (slopes[-COLOURS:] / colours(stone[mask]).clip(1e-3))[_colour_bins(stone[mask])].sum(1)
    frame = np.zeros((sighting.shot.height, sighting.shot.width), np.float32)
    frame[place][mask] = heat - heat.mean()
    return cv2.GaussianBlur(frame, (0, 0), side / (3 * _DINO_CELLS)).astype(np.float32, copy=False)


def _colour_bins(pixels: Picture) -> np.ndarray:
    hsv = cv2.cvtColor(pixels[None], cv2.COLOR_RGB2HSV_FULL)[0]
    return hsv // (256 // np.array(_BINS)) + np.cumsum([0, *_BINS[:-1]])


class _Layer(NamedTuple):
    """A network's cells (views, side, side, width), and their summaries over the stone (views, 1, 1, width)."""

    cells: Numbers
    mean: Numbers
    deviation: Numbers


def _texture(stone: Picture, mask: Mask) -> Vector:
    """Early layers carry the grain that the last has lost."""
    summaries = (each for layer in _layers(stone, mask) for each in (layer.mean, layer.deviation))
    return np.concatenate([each.mean(0).ravel() for each in summaries])


def _layers(stone: Picture, mask: Mask) -> list[_Layer]:
    """DINOv2's, then ConvNeXt's, which also sees the stone mirrored about a diagonal."""
    device, (dino, convnext) = devices.best(), _backbones()
    square = torch.from_numpy((_squared(stone, _SIDE) - np.array(MEAN_COLOUR)) / COLOUR_SPREAD)[None]
    pictures = torch.cat([square, _mirrored(square)]).permute(0, 3, 1, 2).to(device, devices.quickest_type(device))

    @torch.inference_mode()
    def of_dino() -> list[_Layer]:
        states = dino(pictures[:1], output_hidden_states=True).hidden_states
        return [_summarised(states[layer][:, 1:].unflatten(1, (_DINO_CELLS,) * 2), mask) for layer in _DINO_LAYERS]

    @torch.inference_mode()
    def of_convnext() -> list[_Layer]:
        stages = convnext.forward_intermediates(pictures, intermediates_only=True)
        views = (stage.permute(0, 2, 3, 1).chunk(2) for stage in stages)
        return [_summarised(torch.cat([plain, _mirrored(mirrored)]), mask) for plain, mirrored in views]

    return [layer for layers in devices.side_by_side(of_dino, of_convnext) for layer in layers]


def _mirrored(squares: Tensor) -> Tensor:
    return squares.flip(1, 2).transpose(1, 2)


def _summarised(raw: Tensor, mask: Mask) -> _Layer:
    cells = torch.nn.functional.layer_norm(raw.float().cpu(), raw.shape[-1:]).numpy()
    cover = _squared(mask.astype(np.float32), cells.shape[1]).clip(1e-6, 1)[..., None]
    shares = cover / cover.sum()
    mean = (cells * shares).sum((1, 2), keepdims=True)
    return _Layer(cells, mean, np.sqrt(((cells - mean) ** 2 * shares).sum((1, 2), keepdims=True)))


def _squared(values: np.ndarray, side: int) -> np.ndarray:
    """Centred on a black square, keeping its shape, and resized."""
    height, width = values.shape[:2]
    down, across = max(width - height, 0), max(height - width, 0)
    padded = cv2.copyMakeBorder(
        values, down // 2, down - down // 2, across // 2, across - across // 2, cv2.BORDER_CONSTANT, value=0
    )
    return cv2.resize(padded, (side, side), interpolation=cv2.INTER_AREA if len(padded) > side else cv2.INTER_CUBIC)


@lru_cache
def _backbones() -> list[Any]:
    import timm
    from transformers import Dinov2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    dino, convnext = map(weights.folder, BACKBONES)
    networks: list[Any] = [Dinov2Model.from_pretrained(dino), timm.create_model(f"local-dir:{convnext}", True)]
    device = devices.best()
    return [each.to(device, devices.quickest_type(device)).eval() for each in networks]
