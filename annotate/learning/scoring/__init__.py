"""What each task trains on and how it is scored, in a module named after the task. This is the workers' side."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any, Protocol, TypeVar, cast

from annotate.jobs.running import Watcher
from annotate.learning.models import ModelVersion
from annotate.learning.scoring.gate import Assessment
from annotate.learning.snapshots import Labels
from mlcore.evaluation.folds import Mark
from mlcore.monitor import Progress

Item = TypeVar("Item")


class Task(Protocol):
    def examples(self, labels: Labels) -> Sequence[Any]:
        """What the recipe trains on. Each has the `patient` of a training patient."""

    def assess(self, model: Any, labels: Labels, live: ModelVersion | None, report: Watcher) -> Assessment:
        """Test patients are scored for the record. Only validation patients decide."""


class FoldedTask(Task, Protocol):
    """A task that can be cross-validated."""

    def scorable(self, labels: Labels) -> Sequence[tuple[Any, str]]:
        """The training examples that may score a fold, each with the stratum that folds share out evenly."""

    def marks(self, model: Any, held_out: Sequence[Any], report: Watcher) -> list[Mark]: ...

    def baselines(self, training: Sequence[Any], held_out: Sequence[Any], progress: Progress) -> dict[str, list[Mark]]:
        """By title."""


def of(task: str) -> FoldedTask:
    return cast(FoldedTask, import_module(f"{__name__}.{task}"))


def each(items: Sequence[Item], report: Watcher, message: str) -> Iterator[Item]:
    for done, item in enumerate(items):
        report(done, len(items), message)
        yield item
