"""Stores one frame's imported shapes as a tracing, without ever replacing what is there."""

from dataclasses import dataclass

from annotate.accounts.models import User
from annotate.cases.models import Frame
from annotate.imports.annotations.outcomes import Outcome
from annotate.review.services import decisions, queue
from annotate.tracing.models import Revision, Shape, ShapeData, Tracing
from annotate.tracing.services import revisions
from annotate.tracing.services.imported import add_imported
from annotate.tracing.services.status import lock, refresh_status
from mlcore.errors import Refusal


@dataclass(frozen=True)
class Stored:
    changed: bool
    cause: str = ""
    """Why some of it was left out, or not approved."""


def store(frame: Frame, outcome: Outcome, *, approve: bool, user: User | None) -> Stored:
    """Call it in a transaction."""
    shapes = [
        {
            "label": label.pk,
            "mask": shape.mask,
            "origin": Shape.Origin.IMPORT,
            "view": shape.view.lower() if label.is_stone and shape.view.lower() in Shape.View.values else "",
        }
        for label, shape in outcome.shapes
    ]
    complete = {label.pk for label in outcome.traced}
    lock(frame.pk)
    existing = list(frame.tracings.filter(practice=False, head__isnull=False).select_related("head"))
    is_contested = any(tracing.tracer_id for tracing in existing)
    earlier = next((tracing for tracing in existing if not tracing.tracer_id), None)
    if earlier:
        return _extend(earlier, frame, shapes, complete, approve=approve and not is_contested, user=user)
    tracing = add_imported(frame=frame, content=_content([], shapes, complete))
    if not tracing:
        return Stored(False, "The frame has approved work already, which was kept.")
    if approve and is_contested:
        return Stored(True, "Somebody has also traced this frame, so it went to review instead of being approved.")
    return Stored(True, _approve(tracing, user) if approve else "")


def _extend(
    tracing: Tracing, frame: Frame, shapes: list[ShapeData], complete: set[int], *, approve: bool, user: User | None
) -> Stored:
    """A later import may add labels that the earlier one left unknown, and may approve what it repeats."""
    head = tracing.head
    assert head
    kept = head.shape_data()
    known = {shape["label"] for shape in kept} | set(head.complete_labels)
    claimed = {shape["label"] for shape in shapes} | complete
    differs = _masks(kept, known & claimed) != _masks(shapes, known & claimed)
    cause = "The frame has a different tracing already, which was kept." if differs else ""
    is_approved = tracing.state == Tracing.State.APPROVED
    if differs or head.author_id or not (is_approved or tracing.state == Tracing.State.SUBMITTED):
        return Stored(False, cause or ("Somebody has worked on this frame." if claimed - known else ""))
    if claimed - known:
        if is_approved and not approve:
            return Stored(False, "The frame is approved already. To add labels to it, import them as approved.")
        added = [shape for shape in shapes if shape["label"] not in known]
        content = _content(kept, added, {*head.complete_labels, *(complete - known)})
        tracing.head = revisions.write(tracing, frame, content, author=None, base=head.pk)
        tracing.state = Tracing.State.SUBMITTED
        tracing.save(update_fields=["head", "state"])
    approving = approve and tracing.state == Tracing.State.SUBMITTED and (is_approved or known <= claimed)
    cause = _approve(tracing, user) if approving else ""
    return Stored((approving and not cause) or bool(claimed - known), cause)


def _content(kept: list[ShapeData], added: list[ShapeData], complete: set[int]) -> revisions.Content:
    first = max((shape["number"] for shape in kept), default=0) + 1
    shapes = kept + [shape | {"number": number} for number, shape in enumerate(added, first)]
    outcome = Revision.Outcome.TRACED if shapes else Revision.Outcome.EMPTY
    return revisions.Content(shapes, outcome, complete_labels=sorted(complete))


def _masks(shapes: list[ShapeData], labels: set[int]) -> set[tuple[int, str]]:
    return {(shape["label"], shape["mask"]) for shape in shapes if shape["label"] in labels}


def _approve(tracing: Tracing, user: User | None) -> str:
    """Gives the cause if it was flagged."""
    assert tracing.head
    try:
        decisions.approve(revision=tracing.head, reviewer=user)
    except Refusal as refusal:
        refresh_status(frame := lock(tracing.frame_id))
        queue.refresh(frame)
        return f"It went to review instead of being approved. {refusal}"
    return ""
