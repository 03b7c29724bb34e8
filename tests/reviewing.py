"""Frames at each stage of review."""

from annotate.tracing.models import Assignment
from annotate.tracing.services import queue
from tests import factories


def waiting(study, tracer, box=(10, 5, 30, 20), label="stone", **frame):
    """A submitted tracing of a new frame."""
    made = factories.frame(study, **frame)
    return factories.submitted(made, tracer, [factories.shape(made, box, label=label)])


def first_read(study, tracer, box=(10, 5, 30, 20), **frame):
    made = factories.frame(study, **frame)
    queue.assign(study, [Assignment(frame=made, blind=True, at_random=True)])
    return factories.submitted(made, tracer, [factories.shape(made, box)])


def double_read(study, one, other, box=(20, 5, 40, 20), **frame):
    """Two blind reads. With the default box they share half of their pixels."""
    first = first_read(study, one, **frame)
    return first, factories.submitted(first.frame, other, [factories.shape(first.frame, box)])


def fresh(row):
    return type(row).objects.get(pk=row.pk)
