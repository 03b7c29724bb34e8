"""A small U-Net that reads a grey film of any size."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

STRIDE = 2
_WIDTHS = (16, 32, 64, 96, 96)


def _block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Network(nn.Module):
    """From films (batch, height, width) of about 0 to 1, in multiples of 32, to logits at half that size.

    The coarse levels see some 250 pixels, which tells a stone in a kidney from a rib of the same look.
    """

    def __init__(self, labels: int) -> None:
        super().__init__()
        pairs = list(pairwise(_WIDTHS))
        self.stem = _block(2 * STRIDE**2, _WIDTHS[0])
        self.downs = nn.ModuleList(nn.Sequential(_block(fine, wide, 3, 2), _block(wide, wide)) for fine, wide in pairs)
        self.narrowers = nn.ModuleList(_block(wide, fine, 1) for fine, wide in pairs)
        self.ups = nn.ModuleList(_block(fine, fine) for fine, _ in pairs)
        self.head = nn.Conv2d(_WIDTHS[0], labels, 1)

    def forward(self, films: Tensor) -> tuple[Tensor]:
        grey = films[:, None].float()
        # A stone on a film is a few percent brighter than its ground, which 16-bit arithmetic would round away.
        ground = functional.interpolate(functional.avg_pool2d(grey, 16), scale_factor=16, mode="bilinear")
        both = functional.pixel_unshuffle(torch.cat([2 * grey - 1, 4 * (grey - ground)], 1), STRIDE)
        levels = [self.stem(both.contiguous(memory_format=torch.channels_last))]
        for down in self.downs:
            levels.append(down(levels[-1]))
        maps = levels.pop()
        for narrower, up in zip(reversed(self.narrowers), reversed(self.ups), strict=True):
            maps = up(levels.pop() + functional.interpolate(narrower(maps), scale_factor=2))
        # Scaled and shifted, so that training starts from "mostly background".
        return (2 * self.head(maps).float().contiguous() - 4,)
