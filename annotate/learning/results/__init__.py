"""How each task's scores are read and shown, in a module named after the task. The web process may import these."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

from mlcore.evaluation.intervals import Estimate

if TYPE_CHECKING:
    from annotate.learning.models import ModelVersion

Headline = dict[str, Any]


class Task(Protocol):
    def headlines(self, scores: dict[str, Any]) -> list[Headline]:
        """From one split's scores, the chief first."""

    def context(self, version: "ModelVersion") -> dict[str, Any]:
        """For `learning/tasks/<task>.html`."""


def of(task: str) -> Task:
    return cast(Task, import_module(f"{__name__}.{task}"))


def headline(title: str, found: Estimate, baseline: Estimate | None) -> Headline:
    return {"title": title, **found, "baseline": baseline and baseline["value"]}


def in_words(score: Headline) -> str:
    line = "{split} {title} {value:.3f} (95% interval {low:.3f} to {high:.3f}, {patients} patients)".format(**score)
    if baselines := score.get("baselines"):
        beside = ", ".join("{title} {value:.3f}".format(**each) for each in baselines if each["value"] is not None)
        return f"{line}; baselines: {beside}. {score['shortfall']}".rstrip()
    return line if score["baseline"] is None else f"{line}; baseline {score['baseline']:.3f}"
