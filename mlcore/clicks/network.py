"""SAM's decoder with what tuning adds: the label, clicks as maps, and a small U-Net that corrects its first mask.

Each addition starts at zero, so an untuned network gives the stock decoder's masks.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

_CUES = 8
_FAR = 1e4
_LABEL_GAIN = 4
"""So that labels part ways within a short tuning."""


class TunedNetwork(nn.Module):
    """It takes what the networks of `decoder_networks` take, and `label` (1,), an index into the tuned labels."""

    def __init__(self, sam: nn.Module, size: int, labels: int) -> None:
        super().__init__()
        self.sam, self.size = sam, size
        self.centres = nn.Buffer((torch.arange(size // 8) + 0.5) / (size // 8))
        self.labels = nn.Parameter(torch.zeros(labels, 256, 1, 1))
        self.to_sam = nn.Conv2d(_CUES, 256, 2, 2)
        self.corrector = _Corrector(labels)
        for values in (*self.to_sam.parameters(), *self.corrector.head.parameters()):
            nn.init.zeros_(values)

    def forward(
        self,
        fine: Tensor,
        medium: Tensor,
        coarse: Tensor,
        points: Tensor,
        kinds: Tensor,
        prior: Tensor,
        has_prior: Tensor,
        label: Tensor,
    ) -> tuple[Tensor, Tensor]:
        cues = self._cues(
            points / self.size, kinds, functional.avg_pool2d(prior[None, None], 2)[0, 0].tanh(), has_prior
        )
        medium, coarse = medium.float(), coarse.float()[None] + _LABEL_GAIN * self.labels[label]
        logits, scores = self.sam(fine, medium, (coarse + self.to_sam(cues))[0], points, kinds, prior, has_prior)
        first = logits[None, :1]
        cues = torch.cat([cues, (functional.avg_pool2d(first, 2) / 4).tanh()], 1)
        return torch.cat([(first + self.corrector(cues, medium[None], coarse, label))[0], logits[1:]]), scores

    def _cues(self, points: Tensor, kinds: Tensor, drawn: Tensor, has_prior: Tensor) -> Tensor:
        """Maps (1, _CUES, size / 8, size / 8). SAM's tokens place a click only roughly, and have no order."""
        across, down = self.centres - points[:, :1], self.centres - points[:, 1:]
        distances = (across[:, None] ** 2 + down[:, :, None] ** 2).sqrt()
        signs = ((kinds == 1).float() - (kinds == 0).float()).view(-1, 1, 1)
        near, wide = (signs * (-((distances / radius) ** 2)).exp() for radius in (0.03, 0.12))
        # How far the newest click lies from the edge that it moves says how large the error is.
        newest, sign = distances[-1], signs[-1]
        reach = (newest + _FAR * (sign * drawn <= 0)).min().clamp(0.01, 0.3)
        return torch.stack(
            [
                drawn,
                has_prior.expand_as(drawn),
                near.amax(0).relu(),
                near.amin(0).clamp(max=0),
                wide.sum(0).tanh(),
                sign * (-8 * newest).exp(),
                has_prior * sign * torch.sigmoid(6 - 6 * newest / reach),
                has_prior * sign * (-((newest / (2.5 * reach)) ** 2)).exp(),
            ]
        )[None]


def _block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2), nn.GroupNorm(4, outputs), nn.ReLU()
    )


def _enlarged(small: Tensor) -> Tensor:
    return functional.interpolate(small, scale_factor=2)


class _Corrector(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        self.labels = nn.Parameter(torch.randn(labels, 48, 1, 1) / 2)
        self.from_cues, self.from_medium = nn.Conv2d(_CUES + 1, 16, 1), _block(64, 16, 1)
        self.down, self.from_coarse = _block(16, 48, 2, 2), _block(256, 48, 1)
        self.middle = nn.Sequential(_block(48, 48, stride=2), _block(48, 48))
        self.bottom = nn.Sequential(_block(48, 48, stride=2), _block(48, 48))
        self.up = _block(48, 48)
        self.coarse = _block(48, 16)
        self.medium = _block(16, 16)
        self.head = nn.Conv2d(16, 1, 1)

    def forward(self, cues: Tensor, medium: Tensor, coarse: Tensor, label: Tensor) -> Tensor:
        medium = 3 * self.from_cues(cues) + self.from_medium(medium)
        coarse = self.down(medium) + self.from_coarse(coarse) + self.labels[label]
        middle = self.middle(coarse)
        coarse = self.coarse(coarse + _enlarged(self.up(middle + _enlarged(self.bottom(middle)))))
        change = 4 * self.head(self.medium(medium + _enlarged(coarse)))
        return functional.interpolate(change, scale_factor=2, mode="bilinear")
