"""Choosing the next round: training frames that the model doubts, and a random share that can score it."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils import timezone
from numpy.typing import NDArray

from annotate.cases.models import Frame, Patient
from annotate.jobs.running import Run
from annotate.learning import predictions, services
from annotate.learning.models import ModelVersion, Round
from annotate.studies.models import Label, Study
from annotate.tracing.models import Assignment, Shape, ShapeData, Tracing
from annotate.tracing.services import queue
from mlcore import selection
from mlcore.examples import Outline
from mlcore.segmentation.pieces import pieces
from mlcore.selection.pool import Pool, shortlist

UNCERTAIN_FRAMES, RANDOM_FRAMES = 35, 15
MOST_SCORED = 200
MOST_CONSIDERED = 4000
MOST_PIECES = 40
STRATEGY = "uncertain"
FOR_SCORING = "Drawn at random to score models, so it has no pre-fill"


def next_round(run: Run) -> None:
    """Replace what nobody has started of earlier rounds."""
    study = run.job.study
    live = services.live_model(study.pk)
    assert live
    seed = study.rounds.count()
    run.progress(0, 0, "Shortlisting frames")
    traced = _traced(study)
    frames = _shortlist(_sample(study, [Patient.Split.TRAIN], seed), traced, seed)
    held_out = _at_random(_sample(study, [Patient.Split.VALIDATION, Patient.Split.TEST], seed), RANDOM_FRAMES, seed)
    # Answers for held-out frames are never shown. They rank the tracings for review as soon as those are submitted.
    outlines: dict[Frame, Outline] = {}
    for frame in frames + held_out:
        run.progress(len(outlines), len(frames + held_out), "Scoring frames")
        outlines[frame] = predictions.outline(live, frame)
    doubtful = _doubtful(study, frames, traced, outlines, seed)
    drawn = [Assignment(frame=frame, at_random=True, reason=FOR_SCORING) for frame in held_out]

    with run.finishing() as result:
        services.lock_models(study)
        result.update(round=None, frames=0, more=len(doubtful) == UNCERTAIN_FRAMES or len(frames) == MOST_SCORED)
        if doubtful or drawn:
            made = _queue(live, _interleaved(doubtful, drawn), scored=len(frames))
            predictions.keep(live, ((each.frame, outlines[each.frame]) for each in doubtful + drawn))
            result.update(round=made.number, frames=made.assignments.count())


def _sample(study: Study, splits: Sequence[str], seed: int) -> list[Frame]:
    """A bounded run of the frames' random order, among those that a new round may take."""
    frames = Frame.objects.released().filter(study=study, patient__split__in=splits)
    # A frame that somebody skipped or started would otherwise come back in every round.
    frames = frames.exclude(Exists(Tracing.objects.filter(frame=OuterRef("pk"))))
    idle = Assignment.objects.filter(study=study, done=False, round__isnull=False).exclude(
        held_until__gt=timezone.now()
    )
    sample = list(frames.filter(pk__in=idle.values("frame")).order_by("lot"))
    new, start = frames.filter(status=Frame.Status.NEW).order_by("lot"), np.random.default_rng(seed).random()
    for part in (new.filter(lot__gte=start), new.filter(lot__lt=start)):
        sample += part[: max(0, MOST_CONSIDERED - len(sample))]
    return sample


def _traced(study: Study) -> list[Frame]:
    latest: QuerySet[Tracing] = Tracing.objects.filter(study=study, head__isnull=False).order_by("-pk")
    return list(Frame.objects.filter(pk__in=latest.values("frame")[:MOST_CONSIDERED], vector__isnull=False))


def _shortlist(frames: list[Frame], traced: list[Frame], seed: int) -> list[Frame]:
    """Half are the least like what is traced. Chance picks the rest, since odd frames are often merely spoilt."""
    if len(frames) <= MOST_SCORED:
        return frames
    embedded = [frame for frame in frames if frame.vector]
    novel = [embedded[row] for row in shortlist(_vectors(embedded), _vectors(traced), MOST_SCORED // 2)]
    return list(dict.fromkeys(novel + _at_random(frames, MOST_SCORED, seed)))[:MOST_SCORED]


def _at_random(frames: list[Frame], most: int, seed: int) -> list[Frame]:
    blank = np.zeros(len(frames), np.float32)
    pool = Pool(np.array([frame.patient_id for frame in frames]), blank[:, None], blank, blank.astype(bool))
    return [frames[pick.row] for pick in selection.STRATEGIES["random"](pool, most, seed)]


def _doubtful(
    study: Study, frames: list[Frame], traced: list[Frame], outlines: dict[Frame, Outline], seed: int
) -> list[Assignment]:
    patients = {frame.patient_id for frame in frames}
    traced = [frame for frame in traced if frame.patient_id in patients]
    pool = Pool(
        patients=np.array([frame.patient_id for frame in frames + traced]),
        vectors=_vectors(frames + traced),
        uncertainty=np.array(
            [max(outlines[frame].doubts.values()) for frame in frames] + [0] * len(traced), np.float32
        ),
        taken=np.arange(len(frames + traced)) >= len(frames),
    )
    labels = study.labels.in_bulk()
    assignments = []
    for pick in selection.STRATEGIES[STRATEGY](pool, UNCERTAIN_FRAMES, seed):
        frame, found = frames[pick.row], outlines[frames[pick.row]]
        doubted = labels[max(found.doubts, key=found.doubts.__getitem__)]
        reason = f"Least sure of the {doubted.name}. {pick.reason}"
        assignments.append(Assignment(frame=frame, reason=reason, prefill=_prefill(frame, found, labels)))
    return assignments


def _prefill(frame: Frame, found: Outline, labels: dict[int, Label]) -> list[ShapeData]:
    numbers = count(1)
    plain = {"origin": Shape.Origin.MODEL.value, "view": "", "specimen": None, "papilla": None}
    return [
        {"number": next(numbers), "label": label, "mask": piece, **plain}
        for label in sorted(found.masks, key=lambda label: labels[label].order)
        for piece in pieces(found.masks[label], frame.height, frame.width, MOST_PIECES)
    ]


def _vectors(frames: list[Frame]) -> NDArray[np.float32]:
    """A frame that has no vector gets zeros, which resemble nothing."""
    vectors = np.zeros((len(frames), 256), np.float32)
    for row, frame in enumerate(frames):
        if frame.vector:
            vectors[row] = np.frombuffer(frame.vector, np.float16)
    return vectors


def _interleaved(*parts: list[Assignment]) -> list[Assignment]:
    """Evenly mixed, so that a round which is cut short still adds to both training and scoring."""
    places = [(place / len(part), each) for part in parts for place, each in enumerate(part)]
    return [each for _, each in sorted(places, key=lambda placed: placed[0])]


def _queue(live: ModelVersion, assignments: list[Assignment], scored: int) -> Round:
    study = live.study
    queue.withdraw(Assignment.objects.filter(study=study, round__isnull=False))
    number = study.rounds.aggregate(last=Max("number", default=0))["last"] + 1
    made = Round.objects.create(study=study, number=number, model=live, strategy=STRATEGY, scored=scored)
    for place, assignment in enumerate(assignments):
        assignment.round, assignment.rank = made, number + place / len(assignments)
    queue.assign(study, assignments)
    return made
