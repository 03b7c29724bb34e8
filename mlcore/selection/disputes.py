"""Which tracings a model that never saw them disputes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlcore import masks
from mlcore.evaluation.outlines import compare
from mlcore.examples import Outline, TracedFrame

LEAST_SURPRISE = 0.4
_FEWEST_FOR_A_HABIT = 5


class Finding(NamedTuple):
    surprise: float
    """The Dice lost, beyond what the model expected to lose and what it usually loses on that label."""
    label: int | None = None
    dice: float = 1


def findings(frames: Sequence[TracedFrame], answers: Sequence[Outline]) -> list[Finding]:
    """For each frame, its most surprising label among those that were fully traced and that the model knows."""
    overlaps = [
        {
            label: masks.dice(*sizes)
            for label, sizes in compare(frame, answer.masks).items()
            if label in answer.masks and any(sizes)
        }
        for frame, answer in zip(frames, answers, strict=True)
    ]
    by_label = defaultdict(list)
    for of_frame in overlaps:
        for label, dice in of_frame.items():
            by_label[label].append(1 - dice)
    # A label that the model has not learnt would otherwise be disputed wherever it is traced.
    usual = {label: float(np.median(lost)) * (len(lost) >= _FEWEST_FOR_A_HABIT) for label, lost in by_label.items()}
    return [
        max(
            (Finding(1 - dice - max(answer.doubts[label], usual[label]), label, dice) for label, dice in each.items()),
            default=Finding(0),
        )
        for each, answer in zip(overlaps, answers, strict=True)
    ]
