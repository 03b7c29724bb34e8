"""What the recipes that read pixels, and no cached embedding, have in common."""

import copy
import math
from dataclasses import replace

import cv2
import torch
from torch import Tensor, nn
from torch.nn import functional

from mlcore.examples import Shot
from mlcore.sam import variants
from mlcore.sam.placement import COLOUR_SPREAD, MEAN_COLOUR, Placement
from mlcore.segmentation.segmenter import Segmenter


class PictureSegmenter(Segmenter):
    def placement(self, shot: Shot) -> Placement:
        return Placement(replace(variants.variant(), size=max(self.picture_size)), shot.crop)

    def inputs(self, shot: Shot) -> list[Tensor]:
        square = self.placement(shot).picture(shot.pixels())
        return [torch.from_numpy(cv2.resize(square, self.picture_size[::-1], interpolation=cv2.INTER_AREA))]

    def varied(self, inputs: list[Tensor], targets: Tensor) -> tuple[list[Tensor], Tensor]:
        if not (strength := self.settings["augmentation"]):
            return inputs, targets
        pictures = inputs[0].permute(0, 3, 1, 2) / 255
        moves = _moves(len(pictures), strength, pictures.device)
        return [255 * _moved(_recoloured(pictures, strength), moves).permute(0, 2, 3, 1)], _moved(targets, moves)

    def from_pictures(self) -> nn.Module:
        return copy.deepcopy(self.network)


def standardised(pictures: Tensor) -> Tensor:
    """From RGB pictures of 0 to 255, channels last, to what ImageNet models read."""
    mean, spread = (torch.tensor(each, device=pictures.device) for each in (MEAN_COLOUR, COLOUR_SPREAD))
    return ((pictures.float() - mean) / spread).permute(0, 3, 1, 2)


def in_32s(length: int) -> int:
    """The nearest length that the encoders can halve five times and still have 2 cells."""
    return max(64, 32 * round(length / 32))


def _moves(count: int, strength: float, device: torch.device) -> Tensor:
    """Affine maps (count, 2, 3). A scope has no way up, so any turn or mirror image is as likely as another."""
    turn, is_square, mirror, zoom, stretch, x, y = torch.rand(7, count, device=device) * 2 - 1
    # Half are quarter turns, which keep the field's corners.
    angle = torch.where(is_square > 0, (2 * turn).floor() / 2, turn) * math.pi
    across = torch.exp(strength * (0.4 * zoom + 0.15 * stretch)).copysign(mirror)
    down = torch.exp(strength * (0.4 * zoom - 0.15 * stretch))
    cos, sin, shift = angle.cos(), angle.sin(), 0.2 * strength
    return torch.stack([across * cos, -down * sin, shift * x, across * sin, down * cos, shift * y], 1).view(-1, 2, 3)


def _moved(values: Tensor, moves: Tensor) -> Tensor:
    grid = functional.affine_grid(moves, list(values.shape), align_corners=False)
    return functional.grid_sample(values, grid, align_corners=False)


def _recoloured(pictures: Tensor, strength: float) -> Tensor:
    """Gamma, saturation, exposure and white balance, as they differ between scopes."""
    draws = (torch.rand(len(pictures), 6, 1, 1, device=pictures.device) * 2 - 1) * strength
    gamma, saturation, exposure, balance = draws.split([1, 1, 1, 3], 1)
    pictures = pictures ** torch.exp(0.4 * gamma)
    pictures = torch.lerp(pictures.mean(1, keepdim=True), pictures, 1 + 0.3 * saturation)
    return (pictures * torch.exp(0.25 * exposure + 0.08 * balance)).clamp(0, 1)
