"""What one person sees of specimens: a row in the list, the pictures to call from, and the answers."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotate.accounts.models import User
from annotate.cases.models import Frame, Specimen
from annotate.labs import blinding, listing
from annotate.labs.classes import class_rule, classify
from annotate.learning.services import live_model
from annotate.specimens import predictions
from annotate.specimens.models import SpecimenPrediction, VisualCall
from annotate.studies.models import Study
from annotate.tracing.models import Shape
from mlcore import recipes

MOST_PICTURES = 12


def rows_for(study: Study, user: User, *, to_call: bool, search: str) -> QuerySet[Any, Any]:
    rows = listing.specimen_rows(study, search=search)
    return rows.filter(Q(specimen_id=None) | ~Q(specimen_id__in=blinding.open_to(user))) if to_call else rows


def with_answers(study: Study, rows: Iterable[dict[str, Any]], user: User) -> list[dict[str, Any]]:
    """Add the lab's `verdict`, the live model's `prediction` and the person's own `call` to one page of rows."""
    rows = listing.with_results(study, rows, user)
    visible = [row["specimen_id"] for row in rows if row["is_open"]]
    live = SpecimenPrediction.objects.with_exposure().filter(specimen__in=visible, model__live=True)
    predicted = {each.specimen_id: each for each in live.only("specimen", "call").order_by("pk")}
    own = VisualCall.objects.with_blindness().filter(specimen__in=visible, user=user).order_by("-pk")
    calls = {call.specimen_id: call for call in own}
    return [
        row | {"prediction": predicted.get(row["specimen_id"]), "call": calls.get(row["specimen_id"])} for row in rows
    ]


def pictures(specimen: Specimen) -> list[Frame]:
    """Frames in which it was traced or, failing that, some of its recordings' frames. No model chooses them."""
    frames = Frame.objects.released().filter(recording__procedure=specimen.procedure_id).defer("vector")
    own = Q(recording__in=predictions.recordings_of(specimen))
    stones = Shape.objects.filter(frame=OuterRef("pk"), label__is_stone=True, revisions__head_of__state="approved")
    traced = frames.filter(Exists(stones.filter(specimen=specimen)) | own & Exists(stones.filter(specimen=None)))
    drawn = traced.order_by("lot")[:MOST_PICTURES] or frames.filter(own).order_by("lot")[:MOST_PICTURES]
    return sorted(drawn, key=lambda frame: (frame.recording_id, frame.time_ms))


def answers(specimen: Specimen, user: User) -> dict[str, Any]:
    """The lab's, the model's and the urologists'."""
    blinding.require_open([specimen], user)
    study = specimen.procedure.patient.study
    result = specimen.lab_results.filter(superseded_at=None).first()
    model = live_model(study.pk, recipes.COMPOSITION)
    prediction, job = predictions.current(study, specimen, model) if model else (None, None)
    similar, similar_hidden = predictions.similar(study, prediction, user) if prediction else ([], 0)
    return {
        "result": result,
        "verdict": result and classify(class_rule(study), result.composition),
        "calls": list(VisualCall.objects.with_blindness().filter(specimen=specimen).select_related("user")),
        "prediction": prediction,
        "job": job,
        "similar": similar,
        "similar_hidden": similar_hidden,
        "others_job": predictions.catch_up(study),
    }
