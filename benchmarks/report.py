"""What a benchmark gives back."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Target:
    name: str
    value: float
    target: float
    met: bool


def at_least(name: str, value: float, target: float) -> Target:
    return Target(name, round(float(value), 4), target, bool(value >= target))


def at_most(name: str, value: float, target: float) -> Target:
    return Target(name, round(float(value), 4), target, bool(value <= target))


@dataclass(frozen=True)
class Report:
    targets: list[Target]
    figures: dict[str, Any] = field(default_factory=dict)
    """Everything that was measured, by a name that states its unit. A list of dictionaries prints as a table."""
