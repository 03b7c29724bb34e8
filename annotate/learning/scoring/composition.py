"""Scoring a classifier on other patients, and comparing it with the live one."""

from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import Any

from annotate.cases.models import Patient
from annotate.jobs.running import Watcher
from annotate.learning import scoring
from annotate.learning.models import ModelVersion
from annotate.learning.scoring import gate
from annotate.learning.shots import loaded
from annotate.learning.snapshots import Labels
from annotate.web.tags import figure
from mlcore.composition import baselines as guesses
from mlcore.composition.settings import BASELINES
from mlcore.evaluation import classes
from mlcore.evaluation.folds import Mark
from mlcore.evaluation.intervals import FEWEST_PATIENTS
from mlcore.examples import Call, KnownStone
from mlcore.monitor import Progress

TRAIN, VALIDATION, TEST = Patient.Split.TRAIN, Patient.Split.VALIDATION, Patient.Split.TEST
MEASURE = "accuracy"


def examples(labels: Labels) -> Sequence[KnownStone]:
    return labels.stones[TRAIN]


def assess(model: Any, labels: Labels, live: ModelVersion | None, report: Watcher) -> gate.Assessment:
    @cache
    def rivals() -> dict[str, classes.Caller]:
        """Fitted only when there is a figure to put them beside."""
        message = "Training the baselines"
        return guesses.train(labels.stones[TRAIN], seed=0, progress=lambda done, total: report(done, total, message))

    scores: dict[str, Any] = {VALIDATION.value: {}, TEST.value: {}}
    for split in scores:
        stones, message = labels.stones[split], f"Scoring the classifier on {split} patients"
        if len({stone.patient for stone in stones}) >= FEWEST_PATIENTS:
            callers = {name: _reporting(each, report, message) for name, each in rivals().items()}
            own = _reporting(lambda stone: model.predict(stone.sightings), report, message)
            scores[split] = classes.assess(stones, own, callers)
    if not (live and (stones := labels.stones[VALIDATION])):
        return gate.Assessment(scores, *gate.decide(live, None))
    new, old = (
        fmean(classes.hits(stones, _calls(each, stones, report, "Comparing with the live classifier")))
        for each in (model, loaded(live))
    )
    goes_live, verdict = gate.decide(live, gate.Contest(new, old, len(stones), MEASURE, "specimens"))
    guessed = {BASELINES[name]: fmean(classes.hits(stones, list(map(call, stones)))) for name, call in rivals().items()}
    beside = ", ".join(f"{title} {figure(share, MEASURE, places=4)}" for title, share in guessed.items())
    warning = " It does not beat them all." if new <= max(guessed.values()) else ""
    return gate.Assessment(scores, goes_live, f"{verdict} Baselines there: {beside}.{warning}")


def scorable(labels: Labels) -> Sequence[tuple[KnownStone, str]]:
    """All of them: a pre-fill cannot anchor a lab result."""
    return [(stone, stone.composition) for stone in labels.stones[TRAIN]]


def marks(model: Any, held_out: Sequence[KnownStone], report: Watcher) -> list[Mark]:
    return _marks(held_out, _calls(model, held_out, report, "Scoring"))


def baselines(
    training: Sequence[KnownStone], held_out: Sequence[KnownStone], progress: Progress
) -> dict[str, list[Mark]]:
    callers = guesses.train(training, seed=0, progress=progress)
    return {guesses.TITLES[name]: _marks(held_out, list(map(call, held_out))) for name, call in callers.items()}


def _calls(model: Any, stones: Sequence[KnownStone], report: Watcher, message: str) -> list[Call]:
    return [model.predict(stone.sightings) for stone in scoring.each(stones, report, message)]


def _reporting(caller: classes.Caller, report: Watcher, message: str) -> classes.Caller:
    """So that the job can be cancelled between stones."""

    def call(stone: KnownStone) -> Call:
        report(0, 0, message)
        return caller(stone)

    return call


def _marks(stones: Sequence[KnownStone], calls: Sequence[Call]) -> list[Mark]:
    return [Mark(hit, stone.patient) for stone, hit in zip(stones, classes.hits(stones, calls), strict=True)]
