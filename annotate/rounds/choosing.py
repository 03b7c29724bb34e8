"""Choosing the next round: training frames by a strategy, and a random share that can score models."""

from collections import defaultdict
from dataclasses import replace
from itertools import count

from django.db.models import Max

from annotate.cases.models import Frame
from annotate.jobs.running import Run
from annotate.learning import predictions
from annotate.learning import services as learning
from annotate.learning.models import ModelVersion, Round
from annotate.rounds import candidates, outlooks, services
from annotate.rounds.models import Outlook
from annotate.studies.models import Label
from annotate.tracing.models import Assignment, Revision, Shape, ShapeData
from annotate.tracing.services import queue
from mlcore import selection
from mlcore.examples import Outline
from mlcore.segmentation.pieces import pieces
from mlcore.selection.pool import Look

TRAINING_FRAMES, SCORING_FRAMES = 35, 15


def next_round(run: Run) -> None:
    """Replace what nobody has started of earlier rounds."""
    study = run.job.study
    live = learning.live_model(study.pk)
    assert live
    name = run.job.arguments.get("strategy") or learning.current_strategy(study.pk)
    strategy, seed = selection.strategy(name), study.rounds.count()
    run.progress(0, 0, "Shortlisting frames")
    frames, traced = candidates.sample(study, candidates.TRAINING, seed), candidates.traced(study)
    available = len(frames)
    if strategy.reads_looks:
        frames = _worth_a_look(live, frames, traced, seed)
        looks = [Look(**each.look) for each in outlooks.of(run, live, frames, strategy).values()]
        pool = replace(candidates.pool(frames, traced), looks=looks + _traced_looks(traced))
    else:
        pool = candidates.pool(frames, traced)
    reasons = {frames[pick.row]: pick.reason for pick in strategy.choose(pool, TRAINING_FRAMES, seed)}
    outlines = {frame: _outline(each) for frame, each in outlooks.of(run, live, list(reasons), strategy).items()}
    labels = study.labels.in_bulk()
    picked = [
        Assignment(frame=frame, reason=reason[:200], prefill=prefill(frame, outlines[frame], labels))
        for frame, reason in reasons.items()
    ]
    drawn = candidates.for_scoring(candidates.sample(study, candidates.HELD_OUT, seed), SCORING_FRAMES, seed)
    # Answers for held-out frames are never shown. They rank the tracings for review as soon as those are submitted.
    for done, each in enumerate(drawn):
        run.progress(done, len(drawn), "Preparing the frames that score")
        outlines[each.frame] = predictions.outline(live, each.frame)

    with run.finishing() as result:
        learning.lock_models(study)
        has_more = len(picked) == TRAINING_FRAMES or len(frames) < available
        result.update(round=None, frames=0, more=has_more)
        if learning.live_model(study.pk, live.task) != live:
            # The pre-fills are those of a model that has been replaced, perhaps for being bad.
            learning.request_round(study=study, by=run.job.started_by, strategy=run.job.arguments["strategy"])
            return
        if picked or drawn:
            made = _queue(live, name, candidates.interleaved(picked, drawn), scored=len(frames))
            predictions.keep(live, outlines.items())
            result.update(round=made.number, frames=made.assignments.count())
        outlooks.prune(live)
        services.check_new_approvals(study)


def _worth_a_look(live: ModelVersion, sample: list[Frame], traced: list[Frame], seed: int) -> list[Frame]:
    """A fresh shortlist, and the frames that this model has scored already. An older model's compete afresh."""
    new = candidates.untouched(live.study, candidates.TRAINING).filter(status=Frame.Status.NEW)
    known = list(new.filter(outlook__model__study=live.study_id).select_related("outlook").defer("outlook__overlay"))
    scored = [frame for frame in known if frame.outlook.model_id == live.pk]
    shortlist = outlooks.shortlisted(list(dict.fromkeys(sample + known)), traced, seed)
    return list(dict.fromkeys(shortlist + scored))


def _traced_looks(traced: list[Frame]) -> list[Look]:
    links = Revision.shapes.through.objects.filter(revision__head_of__frame__in=traced)
    labels = defaultdict(list)
    for frame, name in links.values_list("shape__frame", "shape__label__name").distinct():
        labels[frame].append(name)
    return [Look(labels=labels[frame.pk]) for frame in traced]


def _outline(outlook: Outlook) -> Outline:
    found = {int(label): counts for label, counts in outlook.masks.items()}
    return Outline(found, dict.fromkeys(found, outlook.look["doubt"]))


def prefill(frame: Frame, found: Outline, labels: dict[int, Label]) -> list[ShapeData]:
    numbers = count(1)
    plain = {"origin": Shape.Origin.MODEL.value, "view": "", "specimen": None}
    return [
        {"number": next(numbers), "label": label, "mask": piece, **plain}
        for label in sorted(found.masks.keys() & labels.keys(), key=lambda label: labels[label].order)
        for piece in pieces(found.masks[label], frame.height, frame.width)
    ]


def _queue(live: ModelVersion, strategy: str, assignments: list[Assignment], scored: int) -> Round:
    study = live.study
    queue.withdraw(candidates.replaceable(study))
    number = study.rounds.aggregate(last=Max("number", default=0))["last"] + 1
    made = Round.objects.create(study=study, number=number, model=live, strategy=strategy, scored=scored)
    for place, assignment in enumerate(assignments):
        assignment.round, assignment.rank = made, number + place / len(assignments)
    queue.assign(study, assignments)
    return made
