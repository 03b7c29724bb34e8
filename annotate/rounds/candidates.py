"""The frames that a choice is made from, in bounded samples, and the share that is always left to chance."""

from collections.abc import Sequence

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotate.cases.models import Frame, Patient
from annotate.studies.models import Study
from annotate.tracing.models import Assignment, Tracing
from mlcore.selection import spread
from mlcore.selection.pool import Pool, vectors_alone

MOST_CONSIDERED = 4000
TRAINING = [Patient.Split.TRAIN]
HELD_OUT = [Patient.Split.VALIDATION, Patient.Split.TEST]
STARTING_RANK = 0.5
"""Marks the frames that were queued before there was a model."""
FOR_SCORING = "Drawn at random to score models, so it has no pre-fill"


def replaceable(study: Study) -> QuerySet[Assignment]:
    """What a new round takes the place of, unless somebody has started it."""
    waiting = Assignment.objects.filter(study=study, done=False)
    return waiting.filter(round__isnull=False) | waiting.filter(rank=STARTING_RANK)


def untouched(study: Study, splits: Sequence[str]) -> QuerySet[Frame]:
    """A frame that somebody skipped or started would otherwise come back in every round."""
    frames = Frame.objects.released().filter(study=study, patient__split__in=splits)
    return frames.exclude(Exists(Tracing.objects.filter(frame=OuterRef("pk")))).order_by("lot")


def sample(study: Study, splits: Sequence[str], seed: int) -> list[Frame]:
    """The frames that idle in the queue, and a run of the new frames' random order."""
    frames = untouched(study, splits)
    idle = replaceable(study).exclude(held_until__gt=timezone.now())
    found = list(frames.filter(pk__in=idle.values("frame")))
    new, start = frames.filter(status=Frame.Status.NEW), np.random.default_rng(seed).random()
    for part in (new.filter(lot__gte=start), new.filter(lot__lt=start)):
        found += part[: max(0, MOST_CONSIDERED - len(found))]
    return found


def traced(study: Study, most: int = MOST_CONSIDERED) -> list[Frame]:
    """The latest that somebody has opened. Held-out patients' frames teach nothing, so they stand for nothing."""
    latest = Tracing.objects.filter(study=study, practice=False, frame__patient__split__in=TRAINING).order_by("-pk")
    return list(Frame.objects.filter(pk__in=latest.values("frame")[:most], vector__isnull=False).order_by("pk"))


def pool(free: Sequence[Frame], taken: Sequence[Frame] = ()) -> Pool:
    """Its first rows are those of `free`. A frame that has no vector gets zeros, which resemble nothing."""
    frames = [*free, *taken]
    vectors = np.zeros((len(frames), 256), np.float32)
    for row, frame in enumerate(frames):
        if frame.vector:
            vectors[row] = np.frombuffer(frame.vector, np.float16)
    return vectors_alone([frame.patient_id for frame in frames], vectors, [False] * len(free) + [True] * len(taken))


def for_scoring(held_out: Sequence[Frame], count: int, seed: int) -> list[Assignment]:
    """No model and no picture has a say in these."""
    picks = spread.choose(pool(held_out), count, seed)
    return [Assignment(frame=held_out[pick.row], at_random=True, reason=FOR_SCORING) for pick in picks]


def interleaved(*parts: list[Assignment]) -> list[Assignment]:
    """Evenly mixed, so that a round which is cut short still adds to both training and scoring."""
    places = [(place / len(part), each) for part in parts for place, each in enumerate(part)]
    return [each for _, each in sorted(places, key=lambda placed: placed[0])]
