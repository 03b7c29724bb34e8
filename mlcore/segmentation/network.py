"""The U-Net that reads SAM's three feature maps, and DINOv2's if it is given one."""

import torch
from torch import Tensor, nn
from torch.nn import functional

UPSCALE = 2
"""The output's side over the finest map's, so that a plaque narrower than one cell can be drawn."""
_WIDTH = 96


def _block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _enlarged(small: Tensor) -> Tensor:
    return functional.interpolate(small, scale_factor=2)


def _logits(raw: Tensor) -> Tensor:
    """Scaled and shifted, so that training starts from "mostly background" and soon reaches certainty."""
    return 3 * raw.float().contiguous() - 3


class Network(nn.Module):
    """From batches of maps, channels last, to logits (batch, labels, S/2, S/2) and a first guess at S/16.

    Channels thin out as the grid grows, so that each level costs about the same.
    """

    def __init__(self, labels: int, dropout: float, dino_channels: int) -> None:
        super().__init__()
        self.from_coarse = nn.Sequential(nn.Dropout2d(dropout), _block(256, _WIDTH, 1))
        if dino_channels:
            self.from_dino = nn.Sequential(nn.Dropout2d(dropout), _block(dino_channels, _WIDTH, 1))
        self.down = nn.Sequential(_block(_WIDTH, _WIDTH, stride=2), _block(_WIDTH, _WIDTH))
        self.bottom = nn.Sequential(_block(_WIDTH, _WIDTH, stride=2), _block(_WIDTH, _WIDTH), _block(_WIDTH, _WIDTH))
        self.up = _block(_WIDTH, _WIDTH)
        self.guess_head = nn.Conv2d(_WIDTH, labels, 1)
        self.looks = nn.Conv2d(256, 64, 1)
        self.from_likeness = nn.Sequential(_block(4 * labels, 32), _block(32, _WIDTH, 1))
        self.coarse = nn.Sequential(_block(_WIDTH, 64), _block(64, 32, 1))
        self.from_medium = _block(64, 32, 1)
        self.medium = nn.Sequential(_block(32, 32), _block(32, 16, 1))
        self.from_fine = _block(32, 16, 1)
        self.fine = _block(16, 16)
        self.head = nn.Conv2d(16, labels * UPSCALE**2, 1)
        self.coarse_head = nn.Conv2d(32, labels, 1)

    def forward(self, *maps: Tensor) -> tuple[Tensor, Tensor]:
        device = maps[0].device.type
        kind = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        fine, medium, embedded, *dino = (values.permute(0, 3, 1, 2).to(kind) for values in maps)
        coarse = self.from_coarse(embedded)
        if dino:
            coarse = coarse + functional.interpolate(self.from_dino(dino[0]), coarse.shape[-2:], mode="bilinear")
        down = self.down(coarse)
        coarse = coarse + _enlarged(self.up(down + _enlarged(self.bottom(down))))
        guess = _logits(self.guess_head(coarse))
        # SAM's features say little of what a thing is, but much of which cells belong to one thing.
        spaces = embedded - embedded.mean((2, 3), keepdim=True), self.looks(embedded)
        likeness = torch.cat([_likeness(space, guess.detach().sigmoid()) for space in spaces], 1)
        coarse = self.coarse(coarse + self.from_likeness(likeness))
        medium = self.medium(self.from_medium(medium) + _enlarged(coarse))
        fine = self.fine(self.from_fine(fine) + _enlarged(medium))
        detail = functional.pixel_shuffle(self.head(fine), UPSCALE).float().contiguous()
        # The rough shape has its own short path, which is learnt in a few steps.
        rough = self.coarse_head(coarse).float().contiguous()
        return _logits(detail + functional.interpolate(rough, detail.shape[-2:], mode="bilinear")), guess


def _likeness(features: Tensor, chances: Tensor) -> Tensor:
    """Each cell's cosine with the mean cell inside, and outside, each label's guess: (batch, 2 x labels, h, w)."""
    cells = features.flatten(2).transpose(1, 2)
    # Dividing the few results by the cells' lengths is quicker than dividing the cells.
    lengths = cells.norm(dim=2)[:, None].clamp(min=1e-4)
    shares = torch.cat([chances.square(), 1 - chances], 1)
    means = functional.normalize(((shares.flatten(2) / lengths) @ cells).float(), dim=2)
    return ((cells @ means.transpose(1, 2)).transpose(1, 2) / lengths).reshape(shares.shape)
