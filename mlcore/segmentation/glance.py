"""A frozen DINOv2's view of a thumbnail. SAM knows where things end; this knows more of what they are."""

from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from mlcore import devices, weights
from mlcore.masks import Picture
from mlcore.segmentation.pictures import standardised

CHANNELS = 384
_SIDE, _CELLS = 224, 16
_REMEMBERED = 1024
"""350 MB, which spares folds, trials and the next retrain from looking again."""


class Glance(nn.Module):
    """From thumbnails (batch, 224, 224, 3) of 0 to 255, to maps (batch, 16, 16, CHANNELS)."""

    def __init__(self) -> None:
        from transformers import Dinov2Model
        from transformers.utils import logging

        super().__init__()
        logging.disable_progress_bar()
        self.model = Dinov2Model.from_pretrained(weights.folder("facebook/dinov2-small"))

    def forward(self, thumbnails: Tensor) -> Tensor:
        tokens = self.model(standardised(thumbnails).to(self.model.dtype)).last_hidden_state[:, 1:]
        # A quarter is about the size of SAM's features.
        return tokens.reshape(-1, _CELLS, _CELLS, CHANNELS) / 4


def thumbnails(pictures: Tensor) -> Tensor:
    """Square pictures, channels last, shrunk by steps that ONNX has."""
    ratio = int(pictures.shape[1]) // _SIDE
    larger = functional.interpolate(pictures.permute(0, 3, 1, 2).float(), _SIDE * ratio, mode="bilinear")
    return functional.avg_pool2d(larger, ratio).permute(0, 2, 3, 1).round()


def glance(square: Picture) -> Tensor:
    """The float16 map of one of SAM's input pictures."""
    return of_thumbnail(thumbnails(torch.from_numpy(square)[None]).byte().numpy().tobytes())


@lru_cache(maxsize=_REMEMBERED)
def of_thumbnail(pixels: bytes) -> Tensor:
    network = _network()
    thumbnail = torch.frombuffer(bytearray(pixels), dtype=torch.uint8).view(1, _SIDE, _SIDE, 3)
    with torch.no_grad():
        return network(thumbnail.to(network.model.device))[0].half().cpu()


@lru_cache
def _network() -> Glance:
    device = devices.best()
    return Glance().to(device, devices.quickest_type(device)).eval()
