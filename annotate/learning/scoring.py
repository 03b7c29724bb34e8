"""Scoring a new model on other patients, and comparing it with the live one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, TypeVar, cast

from annotate.cases.models import Patient
from annotate.jobs.running import Watcher
from annotate.learning.models import ModelVersion
from annotate.learning.shots import StoredShot, loaded
from annotate.learning.snapshots import Labels
from mlcore import recipes
from mlcore.evaluation import classes, outlines
from mlcore.examples import TracedFrame

TRAIN, VALIDATION, TEST = Patient.Split.TRAIN, Patient.Split.VALIDATION, Patient.Split.TEST
Item = TypeVar("Item")


@dataclass(frozen=True)
class Assessment:
    scores: dict[str, Any]
    goes_live: bool
    verdict: str


def assess(task: str, model: Any, labels: Labels, live: ModelVersion | None, report: Watcher) -> Assessment:
    """Test patients are scored for the record. Only validation patients decide."""
    is_segmenter = task == recipes.SEGMENTATION
    scores, contest = (_segmenter if is_segmenter else _classifier)(model, labels, live, report)
    if live is None:
        return Assessment(scores, True, "It went live as the study's first.")
    if contest is None:
        nothing = f"There was nothing from validation patients on which to compare it with {live}"
        if live.headline:
            return Assessment(scores, False, f"{nothing}, which has scores and stayed live.")
        return Assessment(scores, True, f"{nothing}, which is unscored, so the newer went live.")
    new, old, count = contest
    measure, unit = ("Dice", "frames") if is_segmenter else ("accuracy", "specimens")
    figures = f"{measure} {new:.4f} against {old:.4f} for {live}, on the same validation {unit} ({count})"
    return Assessment(scores, new >= old, f"It {'went' if new >= old else 'did not go'} live: {figures}.")


Contest = tuple[float, float, int] | None
"""The new model's figure, the live one's, and the number of examples that both were given."""


def _segmenter(
    model: Any, labels: Labels, live: ModelVersion | None, report: Watcher
) -> tuple[dict[str, Any], Contest]:
    def compare(segmenter: Any, frames: Sequence[TracedFrame], message: str) -> list[outlines.Overlaps]:
        return [outlines.compare(each, segmenter.predict(each.shot).masks) for each in _each(frames, report, message)]

    names = dict(labels.snapshot.study.labels.values_list("pk", "name"))
    average = outlines.AverageMask(labels.frames[TRAIN])
    scores, overlaps = {}, {}
    for split in (VALIDATION, TEST):
        frames = labels.frames[split]
        overlaps[split] = compare(model, frames, f"Scoring the segmenter on {split} patients")
        baseline = [outlines.compare(frame, average.predict(frame.shot)) for frame in frames]
        by_label = outlines.score(overlaps[split], baseline, [frame.patient for frame in frames])
        scores[split.value] = {names[label]: score for label, score in by_label.items()}
    if not (live and (frames := labels.frames[VALIDATION])):
        return scores, None
    # The live model reads the features of its own encoder, which the study may since have changed.
    frames = [replace(each, shot=StoredShot(cast(StoredShot, each.shot).frame, live.encoder)) for each in frames]
    theirs = compare(loaded(live), frames, "Comparing with the live segmenter")
    return scores, (*outlines.head_to_head(overlaps[VALIDATION], theirs), len(frames))


def _classifier(
    model: Any, labels: Labels, live: ModelVersion | None, report: Watcher
) -> tuple[dict[str, Any], Contest]:
    scores, hits = {}, {}
    for split in (VALIDATION, TEST):
        stones = labels.stones[split]
        message = f"Scoring the classifier on {split} patients"
        calls = [model.predict(stone.sightings) for stone in _each(stones, report, message)]
        scores[split.value] = classes.score(stones, calls, labels.stones[TRAIN])
        hits[split] = classes.hits(stones, calls)
    if not (live and (stones := labels.stones[VALIDATION])):
        return scores, None
    theirs = classes.hits(stones, [loaded(live).predict(stone.sightings) for stone in stones])
    return scores, (fmean(hits[VALIDATION]), fmean(theirs), len(stones))


def _each(items: Sequence[Item], report: Watcher, message: str) -> Iterator[Item]:
    for done, item in enumerate(items):
        report(done, len(items), message)
        yield item
