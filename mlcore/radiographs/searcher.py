"""The network of the `stone-finder` recipe: it learns from crops of films, and searches a whole film in one pass."""

import copy
import math
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mlcore import devices
from mlcore.examples import Shot, TracedFrame
from mlcore.muon import Muon
from mlcore.radiographs import spots
from mlcore.radiographs.network import STRIDE, Network
from mlcore.radiographs.settings import FINDER
from mlcore.sam.placement import Placement, Scores
from mlcore.segmentation.batches import Syllabus
from mlcore.segmentation.segmenter import Segmenter

_CROP = 128
_SIGHTS = 12
"""Of each film: how many stones, and how many bright spots that are none, crops may be aimed at."""
_MINED_FILMS, _MINED_SIDE = 2, 416
_MOST_STEPS = 2000
_MUON_RATE = 5
"""Over AdamW's."""


class Searcher(Segmenter):
    declared = FINDER

    @classmethod
    def plan(cls, settings: dict[str, Any], syllabus: Syllabus) -> dict[str, Any]:
        return {"steps": settings["steps"] or min(300 + 2 * len(syllabus.usable), _MOST_STEPS)}

    def build(self) -> nn.Module:
        return Network(len(self.settings["labels"]))

    @property
    def picture_size(self) -> tuple[int, int]:
        return (32 * math.ceil(self.settings["side"] / 32),) * 2

    @property
    def grid(self) -> tuple[int, int]:
        return (self.picture_size[0] // STRIDE,) * 2

    def placement(self, shot: Shot) -> Placement:
        return spots.padded(shot, self.picture_size[0])

    def inputs(self, shot: Shot) -> list[Tensor]:
        return [torch.from_numpy(self.placement(shot).shrink(shot.grey().clip(-0.5, 2), self.picture_size[0])).half()]

    def heat(self, shot: Shot) -> dict[int, Scores]:
        """For each label, over the placement's square."""
        with torch.inference_mode():
            [logits] = self.network(self.inputs(shot)[0][None].to(self.device))
        return dict(zip(self.settings["labels"], logits[0].sigmoid().cpu().numpy(), strict=True))

    def lesson(self, frame: TracedFrame) -> list[Tensor]:
        """It adds where to aim crops, (2, sights, 2) in pixels: at stones, and at bright spots that are none."""
        film, targets, known = super().lesson(frame)
        traced = (targets.amax(0) > 0).byte().numpy()
        middles = cv2.connectedComponentsWithStats(traced)[3][1:] * STRIDE
        heat = spots.brightness(film.float().numpy())
        heat[cv2.resize(cv2.dilate(traced, np.ones((5, 5), np.uint8)), heat.shape) > 0] = 0
        bright = np.array(spots.peaks(heat, _SIGHTS) or [(len(heat) // 2,) * 2])
        stones = np.random.default_rng(0).permutation(middles) if len(middles) else bright
        sights = np.stack([np.resize(each, (_SIGHTS, 2)) for each in (stones, bright)])
        return [film, torch.from_numpy(sights).float(), targets, known]

    def varied(self, inputs: list[Tensor], targets: Tensor) -> tuple[list[Tensor], Tensor]:
        """Two crops of each film: one near a stone, and one near something that might be taken for one."""
        films, sights = inputs[0].float(), inputs[1]
        count, strength = len(films), self.settings["augmentation"]
        aims = sights[:, :, torch.randint(_SIGHTS, ())].clone()
        # Bright spots alone would never show it plain tissue.
        aims[-count // 4 :, 1] = torch.rand_like(aims[-count // 4 :, 1]) * films.shape[-1]
        if self.settings["mining"]:
            aims[:_MINED_FILMS, 1] = self._false_alarms(films[:_MINED_FILMS], targets[:_MINED_FILMS])
        moves = _moves(aims.flatten(0, 1), films.shape[-1], strength)
        crops = _exposed(_cut(films[:, None], moves, _CROP)[:, 0], strength)
        return [crops], _cut(targets, moves, _CROP // STRIDE)

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        """A tiny stone weighs nearly as much as a large one, and background weighs by how wrong it is."""
        crowding = functional.avg_pool2d(functional.avg_pool2d(targets, (1, 15), 1, (0, 7)), (15, 1), 1, (7, 0))
        missed = -functional.logsigmoid(logits) * targets / (crowding + 0.03)
        raised = -functional.logsigmoid(-logits) * (1 - targets) * (0.1 + 8 * logits.detach().sigmoid())
        return 10 * (missed + raised).mean((2, 3)).unflatten(0, (-1, 2)).mean(1)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        rate, named = self.settings["learning_rate"], dict(self.network.named_parameters())
        hidden = [named.pop(name) for name in list(named) if named[name].ndim > 1 and "head" not in name]
        return [
            Muon(hidden, _MUON_RATE * rate, self.settings["weight_decay"]),
            torch.optim.AdamW(named.values(), rate, weight_decay=0, fused=True),
        ]

    def from_pictures(self) -> nn.Module:
        return nn.Sequential(_Grey(), copy.deepcopy(self.network))

    @property
    def placement_note(self) -> str:
        return "Scale the film to fit, with bone bright, lay it at the top left, and fill the rest with black."

    @property
    def left_out(self) -> str:
        return "Lithotrace takes each peak as a candidate, outlined at half its height. Bones are not in the graph."

    def _false_alarms(self, films: Tensor, targets: Tensor) -> Tensor:
        """Where the network is now most wrong in a part of each film, (films, 2) in pixels."""
        side = min(_MINED_SIDE, films.shape[-1])
        left, top = (torch.randint((films.shape[-1] - side) // STRIDE + 1, (2,))).tolist()
        with torch.no_grad(), devices.mixed_precision(self.device):
            [logits] = self.network.eval()(films[:, STRIDE * top :, STRIDE * left :][:, :side, :side])
        self.network.train()
        cells = side // STRIDE
        near = functional.max_pool2d(targets[..., top : top + cells, left : left + cells].amax(1), 4)
        worst = functional.max_pool2d(logits.amax(1), 4).masked_fill(functional.max_pool2d(near, 3, 1, 1) > 0, -99)
        row, column = torch.unravel_index(worst.flatten(1).argmax(1), worst.shape[1:])
        return STRIDE * torch.stack([4 * column + 2 + left, 4 * row + 2 + top], 1)


class _Grey(nn.Module):
    def forward(self, pictures: Tensor) -> Tensor:
        return pictures.float().mean(-1) / 255


def _moves(aims: Tensor, side: int, strength: float) -> Tensor:
    """Affine maps (crops, 2, 3) from a crop to its film. A film has a way up, so it is mirrored and only tilted."""
    turn, mirror, zoom, stretch, x, y = torch.rand(6, len(aims), device=aims.device) * 2 - 1
    across = torch.exp(strength * (0.25 * zoom + 0.1 * stretch)).copysign(mirror)
    down = torch.exp(strength * (0.25 * zoom - 0.1 * stretch))
    cos, sin = (0.35 * strength * turn).cos(), (0.35 * strength * turn).sin()
    moves = torch.stack([across * cos, -down * sin, 0.6 * x, across * sin, down * cos, 0.6 * y], 1).view(-1, 2, 3)
    moves *= _CROP / side
    moves[..., 2] += 2 * aims / side - 1
    return moves


def _cut(values: Tensor, moves: Tensor, side: int) -> Tensor:
    """Two crops of each of (films, channels, height, width), as (2 x films, channels, side, side)."""
    grid = functional.affine_grid(moves, [len(moves), 1, side, side], align_corners=False)
    pairs = functional.grid_sample(values, grid.view(len(values), 2 * side, side, 2), align_corners=False)
    return pairs.unflatten(2, (2, side)).transpose(1, 2).flatten(0, 1)


def _exposed(crops: Tensor, strength: float) -> Tensor:
    """Contrast and brightness, as they differ between machines and windows."""
    contrast, level = (torch.rand(2, len(crops), 1, 1, device=crops.device) * 2 - 1) * strength
    return (crops - 0.5) * torch.exp(0.2 * contrast) + 0.5 + 0.08 * level
