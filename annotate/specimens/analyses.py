"""Asking for, reading and discarding the analysis of a whole video."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from django.db import transaction

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.files import delete_on_commit
from annotate.cases.models import Recording, Specimen
from annotate.cases.services.patients import get_specimen
from annotate.jobs.models import Job
from annotate.jobs.services import enqueue
from annotate.learning.services import live_model
from annotate.specimens import jobs
from annotate.specimens.models import Analysis
from mlcore import recipes
from mlcore.errors import Refusal


class Moment(NamedTuple):
    start_ms: int
    end_ms: int
    stone_share: float


@transaction.atomic
def analyse(*, recording: Recording, user: User | None) -> Job:
    """An analysis by the same models is kept, and continued if it was stopped."""
    recording = Recording.objects.select_for_update(no_key=True).get(pk=recording.pk)
    if not recording.moving:
        raise Refusal("Only a video can be analysed. A still's prediction is on its specimen's page.")
    if not recording.confirmed_at:
        raise Refusal("Confirm the recording's blanking first.")
    if not (models := models_for(recording))["segmenter"]:
        raise Refusal("Analysing a recording needs a live segmenter. Retrain first.")
    if not specimens_in(recording):
        # A dusted stone has no lab result to make its specimen, but a visual call needs one.
        get_specimen(procedure=recording.procedure)
    if not Analysis.objects.filter(recording=recording, **models).exists():
        discard([recording])
    analysis, is_new = Analysis.objects.get_or_create(recording=recording, **models)
    if is_new:
        audit.record("analysed", recording, by=user, study_id=recording.study_id)
    return enqueue(jobs.ANALYSE, study=recording.study, by=user, analysis=analysis.pk)


def models_for(recording: Recording) -> dict[str, Any]:
    """The live ones. A recording that may show several specimens gets no classifier, whose vote would mix them."""
    classifier = None if len(specimens_in(recording)) > 1 else live_model(recording.study_id, recipes.COMPOSITION)
    return {"segmenter": live_model(recording.study_id), "classifier": classifier}


def job_of(analysis: Analysis) -> Job | None:
    return None if analysis.video else jobs.latest(jobs.ANALYSE, analysis.recording.study, analysis=analysis.pk)


def specimens_in(recording: Recording) -> list[Specimen]:
    """The one that it names, or else any of its procedure's."""
    return [recording.specimen] if recording.specimen else list(recording.procedure.specimens.order_by("pk"))


def moments(analysis: Analysis) -> list[Moment]:
    """Each look, lasting until the next."""
    looks = list(analysis.looks.values_list("time_ms", "stone_share"))
    ends = [*(time for time, _ in looks[1:]), analysis.recording.duration_ms]
    return [Moment(time, end, share) for (time, share), end in zip(looks, ends, strict=False)]


def appearances(looked: Sequence[Moment]) -> list[Moment]:
    """The unbroken stretches with a stone in view, each with its largest share."""
    runs = (list(run) for has_stone, run in groupby(looked, lambda each: each.stone_share > 0) if has_stone)
    return [Moment(run[0].start_ms, run[-1].end_ms, max(each.stone_share for each in run)) for run in runs]


def discard(recordings: Iterable[Recording], **_: object) -> None:
    """A job that is under way finds its analysis gone, and keeps nothing."""
    doomed = Analysis.objects.filter(recording__in=recordings)
    # Locked first, so that the rows name every file that a job has stored.
    Analysis.objects.filter(pk__in=list(doomed.select_for_update().values_list("pk", flat=True))).delete()


def delete_files(instance: Analysis, **_: object) -> None:
    delete_on_commit([instance.video, *instance.parts])
