import random
from collections import Counter
from contextlib import suppress
from statistics import median

import pytest
from django.db.models import F
from django.utils import timezone

from annotate.cases.models import Frame
from annotate.reports.statistics import statistics
from annotate.review.models import Review
from annotate.review.services import decisions
from annotate.review.services import queue as review_queue
from annotate.studies.models import Role
from annotate.tallies import totals
from annotate.tallies.models import Tally
from annotate.tracing.models import Tracing
from annotate.tracing.services import finishing
from annotate.tracing.services.counts import approvals_stamp, frame_counts
from mlcore.errors import Refusal
from tests import factories


def recounted(study):
    """The dashboard's figures, from the rows themselves."""
    heads = [list(each.head.shapes.all()) for each in study.tracings.ground_truth()]
    shapes = Counter(shape.label_id for head in heads for shape in head)
    shown = Counter(label for head in heads for label in {shape.label_id for shape in head})
    traced = study.tracings.filter(tracer__isnull=False, submitted_at__isnull=False)
    timed = [(each.active_ms + 500) // 1000 for each in traced if each.active_ms]
    returned = Review.objects.filter(decision="returned").values("revision__tracing")
    return {
        "frames": Counter(study.frames.released().values_list("status", flat=True)),
        "labels": [(shown[label.pk], shapes[label.pk]) for label in study.labels.all()],
        "effort": (traced.count(), median(timed) if timed else None),
        "tracers": [traced.approved().count(), traced.filter(pk__in=returned).count()],
    }


def tallied(study, reviewer):
    found = statistics(study, reviewer)
    return {
        "frames": Counter(found["frames"]),
        "labels": [(row["frames"], row["shapes"]) for row in found["labels"]],
        "effort": (found["effort"]["frames"], found["effort"]["median_seconds"]),
        "tracers": [sum(row[name] for row in found["tracers"]) for name in ("approved", "returned")],
    }


@pytest.mark.parametrize("seed", [0, 1])
def test_tallies_equal_a_recount_whatever_happens(study, tracer, reviewer, monkeypatch, seed):
    monkeypatch.setattr(totals, "MOST_UNFOLDED", 10)
    study.role, chance, other = Role.REVIEWER, random.Random(seed), factories.member(study, Role.REVIEWER)
    frames = [factories.frame(study, patient=f"p{number}") for number in range(5)]

    def submit(frame):
        shapes = [factories.shape(frame, number=number + 1) for number in range(chance.randrange(3))]
        tracing = factories.submitted(frame, chance.choice([tracer, tracer, reviewer]), shapes)
        Tracing.objects.filter(pk=tracing.pk).update(active_ms=F("active_ms") + chance.randrange(9000))

    def waiting(frame):
        return frame.tracings.get(state="submitted")

    def latest(frame):
        return Review.objects.filter(revision__tracing__frame=frame).latest("pk")

    def show_or_hide(frame):
        frame.recording.confirmed_at = None if frame.recording.confirmed_at else timezone.now()
        frame.recording.save()

    moves = [
        *[submit] * 3,
        *[lambda frame: decisions.approve(revision=waiting(frame).head, reviewer=other)] * 2,
        lambda frame: decisions.send_back(revision=waiting(frame).head, reviewer=other, comment="Again"),
        lambda frame: finishing.take_back(tracing=waiting(frame)),
        lambda frame: decisions.undo(review=latest(frame), reviewer=other),
        lambda frame: decisions.mark_unusable(frame=frame, reviewer=other, reason="Dark"),
        lambda frame: decisions.reopen(frame=frame, reviewer=other),
        show_or_hide,
    ]
    for step in range(60):
        with suppress(Refusal, Tracing.DoesNotExist, Review.DoesNotExist):
            chance.choice(moves)(chance.choice(frames))
        if step % 6 == 0:
            assert tallied(study, reviewer) == recounted(study)
            theirs = review_queue.entries_for(study, reviewer).count()
            assert review_queue.sizes(study, reviewer, frame_counts(study)).ready == theirs
    for frame in frames:
        frame.patient.delete()
        assert tallied(study, reviewer) == recounted(study)


def test_reading_folds_the_rows_and_keeps_the_count(study, monkeypatch):
    monkeypatch.setattr(totals, "MOST_UNFOLDED", 2)
    for _ in range(4):
        factories.frame(study)
    for status in ("queued", "new"):
        study.frames.update(status=status)
    assert [frame_counts(study)[Frame.Status.NEW] for _ in range(2)] == [4, 4]
    assert list(Tally.objects.filter(study=study).values_list("key", "count")) == [("new", 4)]


def test_folding_only_some_rows_keeps_their_amount(study, monkeypatch):
    """A reader passes over the rows that another is folding, so those that it takes may add up to no count."""
    monkeypatch.setattr(totals, "MOST_UNFOLDED", 0)
    row = {"study": study, "measure": "practice", "person": 0, "key": ""}
    Tally.objects.create(**row, count=0, amount=0.25)
    totals.totals(study, "practice")
    Tally.objects.create(**row, count=1, amount=0.5)
    assert totals.totals(study, "practice")["practice"] == [(0, "", 1, 0.75)]


def test_the_stamp_changes_when_one_approval_takes_the_place_of_another(study, reviewer):
    first = factories.approved(factories.frame(study))
    before = approvals_stamp(study)
    decisions.reopen(frame=first.frame, reviewer=reviewer)
    factories.approved(factories.frame(study))
    assert approvals_stamp(study) != before
