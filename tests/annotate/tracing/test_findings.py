"""A finder's heat map would anchor a tracer as a pre-fill does."""

import numpy as np
import pytest

from annotate.learning.models import ModelVersion, Round, Snapshot
from annotate.rounds.models import Outlook
from annotate.tracing.models import Assignment, Tracing
from annotate.tracing.services import queue
from mlcore.media.overlay import heat_png
from mlcore.synthetic.films import kub
from tests import factories

CANDIDATES = [{"box": [10, 20, 16, 26], "confidence": 0.37}]


def with_findings(study, in_round, **how):
    """A film that a round has queued, with a faint candidate and no pre-fill."""
    frame = factories.frame(study, kub(0, 96, 120).picture)
    snapshot = Snapshot.objects.create(study=study, class_grouping="minerals")
    unscored = {"settings": {}, "seed": 0, "versions": {}, "scores": {}, "seconds": 1}
    model = ModelVersion.objects.create(study=study, task="segmentation", number=1, snapshot=snapshot, **unscored)
    seen = {"overlay": heat_png(np.full((8, 8), 0.9, np.float32)), "candidates": CANDIDATES, "look": {}, "masks": {}}
    Outlook.objects.create(frame=frame, model=model, passes=1, pixel_hash=frame.pixel_hash, **seen)
    queue.assign(study, [Assignment(frame=frame, round=in_round, **how)])
    return frame


@pytest.fixture
def study(db):
    return factories.study(modality="radiograph")


@pytest.fixture
def lease(client, study, tracer):
    client.force_login(tracer)
    return lambda: client.post(f"/api/studies/{study.slug}/next/", {}, "application/json").json()


@pytest.mark.parametrize("how", [{"blind": True}, {"at_random": True}])
def test_frames_traced_blind_or_for_scoring_have_none(study, lease, how):
    with_findings(study, Round.objects.create(study=study, number=1), **how)
    assert lease()["findings"] is None


def test_whoever_has_seen_them_cannot_trace_the_film_for_scoring(study, lease):
    with_findings(study, Round.objects.create(study=study, number=1))
    task = lease()
    assert task["findings"]["candidates"] == CANDIDATES
    queue.release(tracing=Tracing.objects.get(pk=task["id"]))
    queue.withdraw(Assignment.objects.all())
    assert lease()["id"] == task["id"]
    assert Assignment.objects.get().at_random and not Tracing.objects.get().scorable
