"""The `unet-resnet34` recipe: the plaque and plug paper's U-Net, on an ImageNet encoder."""

from typing import Any

import segmentation_models_pytorch as smp
from torch import Tensor, nn

from mlcore import devices, weights
from mlcore.segmentation import losses
from mlcore.segmentation.batches import Syllabus
from mlcore.segmentation.pictures import PictureSegmenter, in_32s, standardised
from mlcore.segmentation.settings import BACKBONES, UNET

_PAPER_SIZE, _CPU_SIZE = (480, 1024), (256, 256)
_DROPPED_MAPS = 3


class Network(nn.Module):
    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        name = settings["backbone"]
        file = weights.folder(BACKBONES[name]) / "model.safetensors"
        self.model = (smp.Unet if settings["architecture"] == "unet" else smp.UnetPlusPlus)(
            f"tu-{name}",
            encoder_weights=True,
            classes=len(settings["labels"]),
            pretrained_cfg_overlay={"file": str(file)},
        )
        self.dropout = nn.Dropout2d(settings["dropout"])
        # Starting from "mostly background" spares the first hundreds of steps.
        nn.init.constant_(self.model.segmentation_head[0].bias, -2)

    def forward(self, pictures: Tensor) -> tuple[Tensor]:
        maps = self.model.encoder(standardised(pictures))
        maps = [*maps[:-_DROPPED_MAPS], *map(self.dropout, maps[-_DROPPED_MAPS:])]
        return (self.model.segmentation_head(self.model.decoder(maps)),)


class Unet(PictureSegmenter):
    declared = UNET

    @classmethod
    def plan(cls, settings: dict[str, Any], syllabus: Syllabus) -> dict[str, Any]:
        has_gpu = devices.best().type == "cuda"
        height, width = _PAPER_SIZE if has_gpu else _CPU_SIZE
        return {
            "steps": settings["steps"] or min(300 + 8 * len(syllabus.usable), 20_000 if has_gpu else 4000),
            "height": in_32s(settings["height"] or height),
            "width": in_32s(settings["width"] or width),
        }

    def build(self) -> nn.Module:
        return Network(self.settings)

    @property
    def grid(self) -> tuple[int, int]:
        return self.settings["height"], self.settings["width"]

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return (losses.focal if self.settings["loss"] == "focal" else losses.jaccard_cross_entropy)(logits, targets)


train, load = Unet.train, Unet.load
