"""The live segmenter's answers for a study's own frames."""

from collections.abc import Iterable
from typing import Any

from annotate.cases.models import Frame
from annotate.jobs.running import Run
from annotate.jobs.services import enqueue
from annotate.learning import services
from annotate.learning.models import ModelVersion, Prediction
from annotate.learning.shots import StoredShot, loaded
from annotate.tracing.models import Tracing
from mlcore.examples import Outline

_COMPARED_AT_ONCE = 100
"""A longer backlog continues in another job, so that a round never waits long behind it."""


def outline(version: ModelVersion, frame: Frame) -> Outline:
    return loaded(version).predict(StoredShot(frame, version.encoder))


def keep(version: ModelVersion, outlines: Iterable[tuple[Frame, Outline]]) -> list[Prediction]:
    rows = [
        Prediction(model=version, frame=frame, masks=dict(found.masks), uncertainty=max(found.doubts.values()))
        for frame, found in outlines
    ]
    return Prediction.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["frame", "model"], update_fields=["masks", "uncertainty"]
    )


def compare(run: Run) -> dict[str, Any]:
    """Give the tracings that await review their disagreement with the live segmenter."""
    study = run.job.study
    live = services.live_model(study.pk)
    assert live
    waiting = Tracing.objects.filter(study=study, state=Tracing.State.SUBMITTED).exclude(head__disagreement__model=live)
    tracings = list(waiting.select_related("frame", "head").order_by("pk")[:_COMPARED_AT_ONCE])
    for done, tracing in enumerate(tracings):
        run.progress(done, len(tracings))
        assert tracing.head
        [prediction] = keep(live, [(tracing.frame, outline(live, tracing.frame))])
        services.record_disagreement(tracing.head, prediction)
    if waiting.exists():
        enqueue(services.COMPARE, study=study)
    return {"compared": len(tracings)}
