"""Agreement between two readers who each name a class."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from mlcore.evaluation.intervals import Estimate, estimate


class Agreement(TypedDict):
    share: Estimate
    kappa: float | None
    """Cohen's. None if both readers always named the same one class."""
    classes: list[str]
    confusion: list[list[int]]
    """A row for each of the first reader's classes, and a column for each of the second's."""


def between(first: Sequence[str], second: Sequence[str], patients: Sequence[int]) -> Agreement | None:
    """None with too few patients."""
    if not (share := estimate([one == other for one, other in zip(first, second, strict=True)], patients)):
        return None
    names = sorted({*first, *second})
    table = np.zeros((len(names), len(names)), int)
    np.add.at(table, (np.searchsorted(names, first), np.searchsorted(names, second)), 1)
    by_chance = float(table.sum(0) @ table.sum(1)) / len(first) ** 2
    kappa = (share["value"] - by_chance) / (1 - by_chance) if len(names) > 1 else None
    return Agreement(share=share, kappa=kappa, classes=names, confusion=table.tolist())
