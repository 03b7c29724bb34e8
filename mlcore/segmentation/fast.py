"""The `fast` recipe: a small multi-label U-Net on the embeddings that clicks already use."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from mlcore.examples import Shot
from mlcore.sam import variants
from mlcore.sam.placement import Placement
from mlcore.segmentation.network import UPSCALE, Network
from mlcore.segmentation.segmenter import Segmenter
from mlcore.segmentation.settings import FAST


class Fast(Segmenter):
    declared = FAST

    @classmethod
    def plan(cls, settings: dict[str, Any], frames: int) -> dict[str, Any]:
        return {"steps": settings["steps"] or min(40 + 10 * frames, 1000)}

    def build(self) -> nn.Module:
        return Network(len(self.settings["labels"]), self.settings["dropout"])

    @property
    def variant(self) -> variants.Variant:
        return variants.variant(self.settings["encoder"])

    @property
    def picture_size(self) -> tuple[int, int]:
        return self.variant.size, self.variant.size

    @property
    def grid(self) -> tuple[int, int]:
        return (self.variant.size // 4 * UPSCALE,) * 2

    def placement(self, shot: Shot) -> Placement:
        return Placement(self.variant, shot.crop)

    def inputs(self, shot: Shot) -> list[Tensor]:
        embedding = shot.embedding()
        maps = embedding.fine, embedding.medium, embedding.coarse
        return [torch.tensor(values).permute(1, 2, 0).contiguous() for values in maps]

    def varied(self, inputs: list[Tensor], targets: Tensor) -> tuple[list[Tensor], Tensor]:
        return inputs, targets

    def from_pictures(self) -> nn.Module:
        from mlcore.sam.networks import EncoderNetwork

        return _AfterEncoder(EncoderNetwork(self.variant), copy.deepcopy(self.network))

    @property
    def placement_note(self) -> str:
        if self.variant.is_original:
            return "Scale the scope's field to fit, lay it at the top left, and fill the rest with (124, 116, 104)."
        return super().placement_note


class _AfterEncoder(nn.Module):
    def __init__(self, encoder: nn.Module, network: nn.Module) -> None:
        super().__init__()
        self.encoder, self.network = encoder, network

    def forward(self, pictures: Tensor) -> Tensor:
        return self.network(*(values.permute(0, 2, 3, 1) for values in self.encoder(pictures)))


train, load = Fast.train, Fast.load
