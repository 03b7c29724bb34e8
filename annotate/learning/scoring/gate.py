"""Whether a new model goes live."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from annotate.learning.models import ModelVersion
from annotate.web.tags import figure


@dataclass(frozen=True)
class Assessment:
    scores: dict[str, Any]
    goes_live: bool
    verdict: str
    keep: Callable[[ModelVersion], object] = lambda version: None
    """Stores whatever else the scoring found, in the transaction that makes the model's row."""


class Contest(NamedTuple):
    """The new model's figure and the live one's, on the same number of validation `examples`."""

    new: float
    old: float
    examples: int
    measure: str
    unit: str


def decide(live: ModelVersion | None, contest: Contest | None) -> tuple[bool, str]:
    """Whether it goes live, and why."""
    if live is None:
        return True, "It went live as the study's first."
    if contest is None:
        return False, f"It did not go live: validation patients have nothing yet on which to compare it with {live}."
    new, old, count, measure, unit = contest
    ours, theirs = (figure(value, measure, places=4) for value in (new, old))
    figures = f"{measure} {ours} against {theirs} for {live}, on the same validation {unit} ({count})"
    return new >= old, f"It {'went' if new >= old else 'did not go'} live: {figures}."
