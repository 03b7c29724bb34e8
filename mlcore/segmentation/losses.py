"""Losses from logits and soft targets, both (batch, labels, height, width), to one value for each frame and label.

Overlap is taken frame by frame, which gives a plaque of 30 pixels the weight of a stone of 30,000.
"""

import torch
from torch import Tensor
from torch.nn import functional

_SLACK_WHEN_ABSENT = 0.015
"""As a share of the frame. Where a label is absent, it turns an overlap into a penalty on false alarms."""


def dice_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return _cross_entropy(logits, targets).mean((2, 3)) + 1 - _dice(logits, targets)


def jaccard_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    dice = _dice(logits, targets)
    return _cross_entropy(logits, targets).mean((2, 3)) + 1 - dice / (2 - dice)


def focal(logits: Tensor, targets: Tensor) -> Tensor:
    return ((logits.sigmoid() - targets).square() * _cross_entropy(logits, targets)).mean((2, 3))


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def _dice(logits: Tensor, targets: Tensor) -> Tensor:
    chances, traced = logits.sigmoid(), targets.sum((2, 3))
    slack = torch.where(traced > 0, 1, _SLACK_WHEN_ABSENT * targets[0, 0].numel())
    return (2 * (chances * targets).sum((2, 3)) + slack) / (chances.sum((2, 3)) + traced + slack)
