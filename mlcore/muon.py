"""An optimiser that moves every direction of a layer's weights equally. It learns in half of AdamW's steps."""

from collections.abc import Iterable

import torch
from torch import Tensor

from mlcore import devices

_MOMENTUM = 0.9


class Muon(torch.optim.Optimizer):
    """torch's own takes no convolutions, and computes in bfloat16 even on processors that only emulate it."""

    def __init__(self, parameters: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weights in group["params"]:
                momentum = self.state[weights].setdefault("momentum", torch.zeros_like(weights))
                update = weights.grad.lerp(momentum.lerp_(weights.grad, 1 - _MOMENTUM), _MOMENTUM)
                weights.mul_(1 - group["lr"] * group["weight_decay"])
                weights.sub_(orthogonalised(update.flatten(1)).reshape(weights.shape), alpha=group["lr"])


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = (matrix / (matrix.norm() + 1e-7)).to(devices.quickest_type(matrix.device))
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
