"""Scoring a segmenter on other patients, and comparing it with the live one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from heapq import nsmallest
from typing import Any, cast

from annotate.cases.models import Frame, Patient
from annotate.jobs.running import Watcher
from annotate.learning import scoring
from annotate.learning.models import FrameScore, ModelVersion
from annotate.learning.scoring import gate
from annotate.learning.shots import StoredShot, loaded
from annotate.learning.snapshots import Labels
from annotate.studies.schemes import scheme_of
from mlcore import masks
from mlcore.evaluation import outlines
from mlcore.evaluation.folds import Mark
from mlcore.examples import TracedFrame
from mlcore.monitor import Progress
from mlcore.papillae import agreement

TRAIN, VALIDATION, TEST = Patient.Split.TRAIN, Patient.Split.VALIDATION, Patient.Split.TEST
WORST_FRAMES = 12


def examples(labels: Labels) -> Sequence[TracedFrame]:
    return labels.frames[TRAIN]


def assess(model: Any, labels: Labels, live: ModelVersion | None, report: Watcher) -> gate.Assessment:
    names = dict(labels.snapshot.study.labels.values_list("pk", "name"))
    average = outlines.AverageMask(labels.frames[TRAIN])
    scheme = scheme_of(labels.snapshot.study.labels.all())
    usual = agreement.usual_coverage(labels.frames[TRAIN], scheme) if scheme else {}
    labels.prefill = predict = cache(lambda shot: model.predict(shot).masks)
    scores, overlaps = {}, {}
    for split in (VALIDATION, TEST):
        frames = labels.frames[split]
        scored = scoring.each(frames, report, f"Scoring the segmenter on {split} patients")
        answers = [predict(each.shot) for each in scored]
        overlaps[split] = list(map(outlines.compare, frames, answers))
        baseline = [outlines.compare(frame, average.predict(frame.shot)) for frame in frames]
        by_label = outlines.report(frames, overlaps[split], baseline)
        scores[split.value] = {names[label]: dict(score) for label, score in by_label.items()}
        if scheme:
            for lesion, agreed in agreement.report(frames, answers, scheme, usual).items():
                scores[split.value][names[scheme.lesions[lesion]]]["coverage"] = {"lesion": lesion, **agreed}

    frames, contest = labels.frames[VALIDATION], None
    own, theirs = _rows(labels, overlaps[VALIDATION]), []
    for place in nsmallest(WORST_FRAMES, range(len(own)), key=lambda place: own[place].worst_dice):
        own[place].masks = dict(predict(frames[place].shot))
    if live and frames:
        # The live model reads the features of its own encoder, which the study may since have changed.
        frames = [replace(each, shot=StoredShot(_frame(each), live.encoder)) for each in frames]
        found = _overlaps(loaded(live), frames, report, "Comparing with the live segmenter")
        theirs = _rows(labels, found, live.pk)
        if figures := outlines.head_to_head(overlaps[VALIDATION], found):
            contest = gate.Contest(*figures, len(frames), "Dice", "frames")
    return gate.Assessment(scores, *gate.decide(live, contest), keep=partial(_keep, own, theirs))


def scorable(labels: Labels) -> Sequence[tuple[TracedFrame, str]]:
    return [(each, each.scope) for each in labels.frames[TRAIN] if _frame(each).pk in labels.scorable]


def marks(model: Any, held_out: Sequence[TracedFrame], report: Watcher) -> list[Mark]:
    return _marks(held_out, _overlaps(model, held_out, report, "Scoring"))


def baselines(
    training: Sequence[TracedFrame], held_out: Sequence[TracedFrame], progress: Progress
) -> dict[str, list[Mark]]:
    average = outlines.AverageMask(training)
    overlaps = [outlines.compare(frame, average.predict(frame.shot)) for frame in held_out]
    return {"The average mask": _marks(held_out, overlaps)}


def _frame(example: TracedFrame) -> Frame:
    return cast(StoredShot, example.shot).frame


def _overlaps(model: Any, frames: Sequence[TracedFrame], report: Watcher, message: str) -> list[outlines.Overlaps]:
    return [outlines.compare(each, model.predict(each.shot).masks) for each in scoring.each(frames, report, message)]


def _marks(frames: Sequence[TracedFrame], overlaps: Sequence[outlines.Overlaps]) -> list[Mark]:
    return [
        Mark(masks.dice(*pixels), frame.patient, label)
        for frame, found in zip(frames, overlaps, strict=True)
        for label, pixels in found.items()
        if any(pixels)
    ]


def _rows(labels: Labels, overlaps: list[outlines.Overlaps], model_id: int | None = None) -> list[FrameScore]:
    used = [row for row in labels.frame_rows if row.split == VALIDATION]
    return [
        FrameScore(model_id=model_id, frame=row.frame, revision=row.revision, overlaps=found)
        for row, found in zip(used, overlaps, strict=True)
    ]


def _keep(own: list[FrameScore], theirs: list[FrameScore], version: ModelVersion) -> None:
    for row in own:
        row.model = version
    FrameScore.objects.bulk_create(own + theirs, ignore_conflicts=True)
