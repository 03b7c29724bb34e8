"""The U-Net that reads SAM's three frozen feature maps."""

import torch
from torch import Tensor, nn
from torch.nn import functional

UPSCALE = 2
"""The output's side over the finest map's, so that a plaque narrower than one cell can be drawn."""


def _block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _enlarged(small: Tensor) -> Tensor:
    return functional.interpolate(small, scale_factor=2)


class Network(nn.Module):
    """From batches of an embedding's three maps, channels last, to logits (batch, labels, S/2, S/2).

    Channels thin out as the grid grows, so that each level costs about the same.
    """

    def __init__(self, labels: int, dropout: float, extra_channels: int = 0) -> None:
        super().__init__()
        self.from_coarse = nn.Sequential(nn.Dropout2d(dropout), _block(256 + extra_channels, 96, 1))
        self.down = nn.Sequential(_block(96, 96, stride=2), _block(96, 96))
        self.bottom = nn.Sequential(_block(96, 96, stride=2), _block(96, 96), _block(96, 96))
        self.up = _block(96, 96)
        self.coarse = nn.Sequential(_block(96, 64), _block(64, 32, 1))
        self.from_medium = _block(64, 32, 1)
        self.medium = nn.Sequential(_block(32, 32), _block(32, 16, 1))
        self.from_fine = _block(32, 16, 1)
        self.fine = _block(16, 16)
        self.head = nn.Conv2d(16, labels * UPSCALE**2, 1)
        self.coarse_head = nn.Conv2d(32, labels, 1)

    def forward(self, fine: Tensor, medium: Tensor, coarse: Tensor) -> Tensor:
        fine, medium, coarse = (values.permute(0, 3, 1, 2).float() for values in (fine, medium, coarse))
        coarse = self.from_coarse(coarse)
        down = self.down(coarse)
        up = self.up(down + _enlarged(self.bottom(down)))
        coarse = self.coarse(coarse + _enlarged(up))
        medium = self.medium(self.from_medium(medium) + _enlarged(coarse))
        fine = self.fine(self.from_fine(fine) + _enlarged(medium))
        detail = functional.pixel_shuffle(self.head(fine), UPSCALE).float().contiguous()
        # The rough shape has its own short path, which is learnt in a few steps.
        rough = self.coarse_head(coarse).float().contiguous()
        return 3 * (detail + functional.interpolate(rough, detail.shape[-2:], mode="bilinear")) - 3
