"""The `thorough` recipe: SAM 2's encoder, for edges, and DINOv2, for meaning, both tuned under one U-Net."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

from mlcore import weights
from mlcore.sam import variants
from mlcore.sam.networks import EncoderNetwork
from mlcore.segmentation.batches import Syllabus
from mlcore.segmentation.network import UPSCALE, Network
from mlcore.segmentation.pictures import PictureSegmenter, in_32s, standardised
from mlcore.segmentation.settings import THOROUGH

_MIRRORS = ((2,), (1,), (1, 2))
_AT_ONCE_ON_CPU = 2
"""A processor that runs out of memory is not asked to retry: the system ends the process."""


class TunedNetwork(nn.Module):
    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        side = settings["side"]
        self.sam = EncoderNetwork(replace(variants.variant(f"sam2.1-{settings['sam']}-512"), size=side))
        self.sam.model.vision_encoder.requires_grad_(True)
        self.dino = AutoModel.from_pretrained(weights.folder(f"facebook/dinov2-{settings['dino']}"))
        self.dino.embeddings.position_embeddings.requires_grad_(False)
        # One of DINOv2's patches for each cell of SAM's coarse map.
        self.cells, self.depth = side // 16, self.dino.config.hidden_size
        self.head = Network(len(settings["labels"]), settings["dropout"], dino_channels=2 * self.depth)

    def forward(self, pictures: Tensor) -> tuple[Tensor, ...]:
        if self.training:
            return self._logits(pictures)
        plain, *mirrored = self._logits(torch.cat([pictures, *map(pictures.flip, _MIRRORS)]))[0].chunk(4)
        restored = [logits.flip([axis + 1 for axis in axes]) for logits, axes in zip(mirrored, _MIRRORS, strict=True)]
        return (torch.stack([plain, *restored]).mean(0),)

    def _logits(self, pictures: Tensor) -> tuple[Tensor, ...]:
        fine, medium, coarse = (values.permute(0, 2, 3, 1) for values in self.sam(pictures))
        pixels = functional.interpolate(
            standardised(pictures), self.cells * self.dino.config.patch_size, mode="bilinear"
        )
        states = self.dino(pixels, output_hidden_states=True).hidden_states
        tokens = [self.dino.layernorm(states[layer][:, 1:]) for layer in (len(states) * 2 // 3, -1)]
        meaning = torch.cat(tokens, -1).reshape(-1, self.cells, self.cells, 2 * self.depth)
        return self.head(fine, medium, coarse, meaning)


class Thorough(PictureSegmenter):
    declared = THOROUGH

    @classmethod
    def plan(cls, settings: dict[str, Any], syllabus: Syllabus) -> dict[str, Any]:
        return {
            "steps": settings["steps"] or min(300 + 4 * len(syllabus.usable), 10_000),
            "side": in_32s(settings["side"]),
        }

    def build(self) -> nn.Module:
        return TunedNetwork(self.settings)

    @property
    def picture_size(self) -> tuple[int, int]:
        return self.settings["side"], self.settings["side"]

    @property
    def grid(self) -> tuple[int, int]:
        return (self.settings["side"] // 4 * UPSCALE,) * 2

    def optimisers(self) -> list[torch.optim.Optimizer]:
        rate, network = self.settings["learning_rate"], self.network
        gently = rate * self.settings["encoder_rate"]
        groups = [
            {"params": network.head.parameters(), "lr": rate},
            {"params": network.sam.parameters(), "lr": gently},
            {"params": network.dino.parameters(), "lr": gently / 3},
        ]
        return [torch.optim.AdamW(groups, weight_decay=self.settings["weight_decay"], fused=True)]

    def frames_at_once(self) -> int:
        return super().frames_at_once() if self.device.type == "cuda" else _AT_ONCE_ON_CPU


train, load = Thorough.train, Thorough.load
