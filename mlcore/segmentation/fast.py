"""The `fast` recipe: a small multi-label U-Net on the embeddings that clicks already use."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from mlcore import devices
from mlcore.examples import Shot, variety
from mlcore.muon import Muon
from mlcore.sam import variants
from mlcore.sam.placement import Placement
from mlcore.segmentation import glance
from mlcore.segmentation.batches import Syllabus
from mlcore.segmentation.network import UPSCALE, Network
from mlcore.segmentation.segmenter import Segmenter
from mlcore.segmentation.settings import FAST

_MOST_STEPS = 1500
_MUON_RATE = 5
"""Over AdamW's."""
_PASSES_BEFORE_OVERFITTING = 10


class Fast(Segmenter):
    declared = FAST

    @classmethod
    def plan(cls, settings: dict[str, Any], syllabus: Syllabus) -> dict[str, Any]:
        # The first frames each teach a lot. Later ones mostly repeat them, and tracers are waiting.
        frames = len(syllabus.usable)
        unrelated = variety((syllabus.examples[index].patient for index in syllabus.usable), len(syllabus.labels))
        steps = settings["steps"] or min(30 + 6 * frames, 100 + 3 * unrelated, _MOST_STEPS)
        return {"steps": steps, "passes": round(steps * settings["batch"] / frames, 2)}

    def build(self) -> nn.Module:
        return Network(len(self.settings["labels"]), self.settings["dropout"], glance.CHANNELS * self.glances)

    @property
    def glances(self) -> bool:
        return self.settings["dino"]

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
        return self._maps(shot, glance.glance)

    def lesson_inputs(self, shot: Shot) -> list[Tensor]:
        # In the type that training computes in, so that no step has to convert them.
        kind = torch.bfloat16 if devices.quickest_type(self.device) == torch.bfloat16 else torch.float16
        return [values.to(kind) for values in self._maps(shot, glance.kept)]

    def _maps(self, shot: Shot, look: Callable[[Shot, Placement], Tensor]) -> list[Tensor]:
        maps = [torch.tensor(values).permute(1, 2, 0).contiguous() for values in vars(shot.embedding()).values()]
        return [*maps, look(shot, self.placement(shot))] if self.glances else maps

    def varied(self, inputs: list[Tensor], targets: Tensor) -> tuple[list[Tensor], Tensor]:
        """Changes to the features, since changing the picture would mean embedding it again."""
        strength = self.settings["augmentation"] * min(1, self.settings["passes"] / _PASSES_BEFORE_OVERFITTING)
        # A mirrored map is not the mirrored picture's map, so most frames stay as they are.
        for frame, (is_flipped, is_mirrored, is_turned) in enumerate(torch.rand(len(targets), 3) < 0.15 * strength):
            for values in (*inputs, targets.permute(0, 2, 3, 1)):
                if is_flipped:
                    values[frame] = values[frame].flip(0)
                if is_mirrored:
                    values[frame] = values[frame].flip(1)
                if is_turned:
                    values[frame] = values[frame].transpose(0, 1).clone()
        # A ghost of another frame, and holes in the coarse map, make the network look at the whole of a shape.
        ghost = 0.3 * strength * torch.rand(len(targets), 1, 1, 1, device=self.device)
        fine, medium, coarse, *dino = (values.lerp_(values.roll(1, 0), ghost.to(values.dtype)) for values in inputs)
        is_kept = torch.rand(len(targets), 1, 8, 8, device=self.device) >= 0.15 * strength
        coarse *= functional.interpolate(is_kept.to(coarse.dtype), coarse.shape[1:3]).permute(0, 2, 3, 1)
        return [fine, medium, coarse, *dino], targets

    def optimisers(self) -> list[torch.optim.Optimizer]:
        rate = self.settings["learning_rate"]
        hidden: list[Tensor] = []
        others: list[Tensor] = []
        for name, weights in self.network.named_parameters():
            (hidden if weights.ndim > 1 and "head" not in name else others).append(weights)
        return [
            Muon(hidden, _MUON_RATE * rate, self.settings["weight_decay"]),
            torch.optim.AdamW(others, rate, weight_decay=0, fused=True),
        ]

    def from_pictures(self) -> nn.Module:
        from mlcore.sam.networks import EncoderNetwork

        return _Whole(EncoderNetwork(self.variant), copy.deepcopy(self.network), self.glances)

    @property
    def placement_note(self) -> str:
        if self.variant.is_original:
            return "Scale the scope's field to fit, lay it at the top left, and fill the rest with (124, 116, 104)."
        return super().placement_note


class _Whole(nn.Module):
    def __init__(self, encoder: nn.Module, network: nn.Module, glances: bool) -> None:
        super().__init__()
        self.encoder, self.network = encoder, network
        self.glance = glance.Glance() if glances else None

    def forward(self, pictures: Tensor) -> tuple[Tensor, ...]:
        maps = [values.permute(0, 2, 3, 1) for values in self.encoder(pictures)]
        return self.network(*maps, self.glance(glance.thumbnails(pictures))) if self.glance else self.network(*maps)


train, load = Fast.train, Fast.load
