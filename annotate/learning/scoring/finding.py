"""Scoring a radiograph study's model by the stones that it finds, and comparing it with the live one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from annotate.cases.models import Patient
from annotate.jobs.running import Watcher
from annotate.learning import scoring
from annotate.learning.models import ModelVersion
from annotate.learning.scoring import gate, segmentation
from annotate.learning.shots import StoredShot, loaded
from annotate.learning.snapshots import Labels
from mlcore import masks
from mlcore.evaluation import outlines
from mlcore.evaluation.folds import Mark
from mlcore.examples import BONES, STONE, TracedFrame
from mlcore.monitor import Progress
from mlcore.radiographs import finding, spots
from mlcore.radiographs.models import with_only

TRAIN, VALIDATION, TEST = Patient.Split.TRAIN, Patient.Split.VALIDATION, Patient.Split.TEST


def examples(labels: Labels) -> Sequence[TracedFrame]:
    return _with_roles(labels, labels.frames[TRAIN])


def assess(model: Any, labels: Labels, live: ModelVersion | None, report: Watcher) -> gate.Assessment:
    """Stones alone decide. The bones' outlines are scored for the record."""
    frames = {split: _with_roles(labels, labels.frames[split]) for split in (VALIDATION, TEST)}
    labels.prefill = lambda shot: model.predict(shot).masks
    scores: dict[str, Any] = {}
    marked = {}
    for split, films in frames.items():
        marked[split] = _marked(model.read, films, report, f"Searching the radiographs of {split} patients")
        scores[split.value] = {}
        if found := finding.report(marked[split]):
            bright = _marked(spots.bright_spots, films, report, "Scoring the baseline")
            baseline = finding.report(bright, is_baseline=True)
            scores[split.value] = {"model": found, "baseline": baseline, "bones": _bones(model, labels, films, report)}

    contest = None
    if live and (new := finding.mean_sensitivity(marked[VALIDATION])) is not None:
        # The live model's bones come from the features of its own encoder, which the study may since have changed.
        films = [
            replace(each, shot=StoredShot(cast(StoredShot, each.shot).frame, live.encoder))
            for each in frames[VALIDATION]
        ]
        old = finding.mean_sensitivity(_marked(loaded(live).read, films, report, "Comparing with the live model"))
        measure = f"mean sensitivity at {finding.RATES[0]} to {finding.RATES[-1]} false alarms per image"
        contest = gate.Contest(new, old or 0, len(marked[VALIDATION]), measure, "radiographs")
    return gate.Assessment(scores, *gate.decide(live, contest))


def scorable(labels: Labels) -> Sequence[tuple[TracedFrame, str]]:
    return [(each, "") for each in _with_roles(labels, [frame for frame, _ in segmentation.scorable(labels)])]


def marks(model: Any, held_out: Sequence[TracedFrame], report: Watcher) -> list[Mark]:
    """Each stone, by whether it is found at one false alarm per image of its fold."""
    return _marks(_marked(model.read, held_out, report, "Scoring"))


def baselines(
    training: Sequence[TracedFrame], held_out: Sequence[TracedFrame], progress: Progress
) -> dict[str, list[Mark]]:
    marked = _marked(spots.bright_spots, held_out, lambda done, total, _: progress(done, total), "")
    return {"Bright spots": _marks(marked)}


def _with_roles(labels: Labels, frames: Sequence[TracedFrame]) -> list[TracedFrame]:
    named = {each.pk: STONE if each.is_stone else each.name.lower() for each in labels.snapshot.study.labels.all()}
    roles = {label: role for label, role in named.items() if role in (STONE, *BONES)}

    def known(frame: TracedFrame) -> dict[int, str]:
        """Every film shows bone, so an empty bone label was not traced."""
        size, traced = (frame.shot.height, frame.shot.width), frame.masks.items()
        return {pk: counts for pk, counts in traced if roles.get(pk) not in BONES or masks.area(counts, *size)}

    return [replace(each, roles=roles, masks=known(each)) for each in frames]


def _marked(reader: finding.Reader, films: Sequence[TracedFrame], report: Watcher, doing: str) -> list[finding.Marked]:
    return [finding.mark(each, reader) for each in scoring.each(with_only(films, stones=True), report, doing)]


def _marks(marked: Sequence[finding.Marked]) -> list[Mark]:
    return [Mark(is_found, patient) for is_found, patient in finding.found(marked)]


def _bones(model: Any, labels: Labels, films: Sequence[TracedFrame], report: Watcher) -> dict[str, outlines.LabelScore]:
    if not model.bones:
        return {}
    names, films = dict(labels.snapshot.study.labels.values_list("pk", "name")), with_only(films, stones=False)
    average = outlines.AverageMask(with_only(examples(labels), stones=False))
    shown = scoring.each(films, report, "Scoring the bones")
    own = [outlines.compare(each, model.bones.predict(each.shot).masks) for each in shown]
    baseline = [outlines.compare(each, average.predict(each.shot)) for each in films]
    scores = outlines.score(own, baseline, [each.patient for each in films])
    return {names[label]: score for label, score in scores.items() if score["dice"]}
