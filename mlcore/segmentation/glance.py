"""A frozen DINOv2's view of a thumbnail. SAM knows where things end; this knows more of what they are."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mlcore import devices, weights
from mlcore.examples import Shot
from mlcore.sam import graphs, runtimes
from mlcore.sam.placement import Placement
from mlcore.sam.variants import Variant
from mlcore.segmentation.pictures import standardised

CHANNELS = 384
_SIDE, _CELLS = 224, 16
_DINO = Variant("dinov2-small", "DINOv2 small", "facebook/dinov2-small", _SIDE)
_RECENT = 1024
"""350 MB, which spares a second look when several models predict on the same frames."""


class Glance(nn.Module):
    """From thumbnails (batch, 224, 224, 3) of 0 to 255, to maps (batch, 16, 16, CHANNELS)."""

    def __init__(self) -> None:
        from transformers import Dinov2Model
        from transformers.utils import logging

        super().__init__()
        logging.disable_progress_bar()
        self.model = Dinov2Model.from_pretrained(weights.folder(_DINO.hub_name))

    def forward(self, thumbnails: Tensor) -> Tensor:
        tokens = self.model(standardised(thumbnails).to(self.model.dtype)).last_hidden_state[:, 1:]
        # A quarter is about the size of SAM's features.
        return tokens.reshape(-1, _CELLS, _CELLS, CHANNELS) / 4


def thumbnails(pictures: Tensor) -> Tensor:
    """Square pictures, channels last, shrunk by steps that ONNX has."""
    ratio = int(pictures.shape[1]) // _SIDE
    larger = functional.interpolate(pictures.permute(0, 3, 1, 2).float(), _SIDE * ratio, mode="bilinear")
    return functional.avg_pool2d(larger, ratio).permute(0, 2, 3, 1).round()


def glance(shot: Shot, placement: Placement) -> Tensor:
    """The float16 map of the shot's square."""
    square = torch.from_numpy(placement.picture(shot.pixels()))
    return of_thumbnail(thumbnails(square[None]).byte().numpy().tobytes())


def kept(shot: Shot, placement: Placement) -> Tensor:
    """`glance`, stored with the frame for later retrains. Each stored number holds two of the map's."""
    key = f"glance-1:{placement.extent}:{placement.crop}"
    pairs = shot.remembered(key, lambda: glance(shot, placement).numpy().ravel().view(np.float32))
    return torch.tensor(pairs.view(np.float16)).view(_CELLS, _CELLS, CHANNELS)


@lru_cache(maxsize=_RECENT)
def of_thumbnail(pixels: bytes) -> Tensor:
    return _runner()(torch.frombuffer(bytearray(pixels), dtype=torch.uint8).view(1, _SIDE, _SIDE, 3))[0].half()


@lru_cache
def _runner() -> Callable[[Tensor], Tensor]:
    device = devices.best()
    if device.type == "cuda":
        network = Glance().to(device, devices.quickest_type(device)).requires_grad_(False)
        return lambda thumbnail: network(thumbnail.to(device)).cpu()

    def write(path: Path) -> None:
        graphs.export(Glance(), {"thumbnails": torch.zeros((1, _SIDE, _SIDE, 3), dtype=torch.uint8)}, ["maps"], path)

    # OpenVINO takes half of torch's time.
    run = runtimes.openvino(graphs.cached(_DINO, "glance", write))
    return lambda thumbnail: torch.from_numpy(run(thumbnail.numpy())[0])
