"""What the recipes that train a small torch network share."""

import math

import torch
from torch import Tensor, nn

from mlcore.composition.base import Tensors
from mlcore.errors import Refusal


def step(optimiser: torch.optim.Optimizer, logits: Tensor, truths: Tensor) -> float:
    """One update. Gives the loss."""
    loss = nn.functional.cross_entropy(logits, truths)
    if not math.isfinite(value := loss.item()):
        raise Refusal("Training diverged, so no model was kept. Try a lower learning rate.")
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return value


def tensors_of(network: nn.Module) -> Tensors:
    return {name: values.numpy().copy() for name, values in network.state_dict().items()}


def restore(network: nn.Module, tensors: Tensors) -> None:
    network.load_state_dict({name: torch.tensor(tensors[name]) for name in network.state_dict()})
    network.eval().requires_grad_(False)
