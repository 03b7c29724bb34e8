"""Saving: every edit becomes a revision, and none is ever dropped."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from uuid import UUID, uuid4

from django.db import transaction

from annotate.accounts.models import User
from annotate.cases.models import Frame, Specimen
from annotate.studies.models import Label, Protocol
from annotate.tracing.models import Revision, Shape, ShapeData, Tracing
from annotate.tracing.services.status import lock
from mlcore import masks
from mlcore.errors import Refusal

MOST_SHAPES = 1000
ANCHORING = {Shape.Origin.MODEL, Shape.Origin.PROPAGATION}
_UNSTATED = {"view": "", "specimen": None}


@dataclass(frozen=True)
class Content:
    """What a revision says about its frame."""

    shapes: Sequence[ShapeData] = field(default_factory=list)
    outcome: str = Revision.Outcome.TRACED
    unusable_reason: str = ""
    complete_labels: Sequence[int] | None = None
    """None means all of the study's labels."""

    @classmethod
    def of(cls, revision: Revision) -> "Content":
        return cls(revision.shape_data(), revision.outcome, revision.unusable_reason, revision.complete_labels)


@transaction.atomic
def save(
    *,
    tracing: Tracing,
    author: User,
    base: UUID | None,
    content: Content,
    revision_id: UUID | None = None,
    active_ms: int = 0,
    clicks: int = 0,
) -> Revision:
    """Store an edit. If `base` is stale or the tracing is closed, the revision is kept but marked `refused`.

    `active_ms` and `clicks` count from the previous save.
    """
    frame = lock(tracing.frame_id)
    tracing.refresh_from_db()
    if repeat := already_stored(tracing, revision_id):
        return repeat
    is_current = base == tracing.head_id
    if not is_current and base and not tracing.revisions.filter(pk=base).exists():
        base = None
    refused = not (is_current and tracing.is_open)
    revision = write(tracing, frame, content, author=author, base=base, refused=refused, revision_id=revision_id)
    if not refused:
        tracing.head = revision
        tracing.scorable &= not any(shape["origin"] in ANCHORING for shape in content.shapes)
    tracing.active_ms += active_ms
    tracing.clicks += clicks
    tracing.save(update_fields=["head", "scorable", "active_ms", "clicks"])
    return revision


def already_stored(tracing: Tracing, revision_id: UUID | None) -> Revision | None:
    repeat = Revision.objects.filter(pk=revision_id).first() if revision_id else None
    if repeat and repeat.tracing_id != tracing.pk:
        raise Refusal("That revision id belongs to another tracing. Send a new one.")
    return repeat


def write(
    tracing: Tracing,
    frame: Frame,
    content: Content,
    *,
    author: User | None,
    base: UUID | None,
    refused: bool = False,
    revision_id: UUID | None = None,
) -> Revision:
    """Check and store a revision, without making it the head. The caller holds the frame's lock."""
    labels = set(Label.objects.filter(study=frame.study_id).values_list("pk", flat=True))
    # An admin may have removed a label since the editor offered it.
    complete = labels if content.complete_labels is None else labels & set(content.complete_labels)
    wanted: list[ShapeData] = [_UNSTATED | shape for shape in content.shapes]
    _check(content, wanted, labels)

    earlier = {shape.number: shape for shape in Shape.objects.filter(revisions=base)} if base else {}
    kept, changed = [], []
    for data in wanted:
        if (same := earlier.get(data["number"])) and same.as_data() == data:
            kept.append(same)
        else:
            changed.append(_new_shape(frame, data))
    _check_links(frame, changed)

    revision = Revision.objects.create(
        id=revision_id or uuid4(),
        tracing=tracing,
        base_id=base,
        author=author,
        outcome=content.outcome,
        unusable_reason=content.unusable_reason,
        complete_labels=sorted(complete),
        refused=refused,
        protocol=Protocol.objects.filter(study=frame.study_id).only("pk").order_by("version").last()
        if author
        else None,
    )
    revision.shapes.add(*kept, *Shape.objects.bulk_create([shape for shape in changed if shape.area]))
    return revision


def _check(content: Content, shapes: list[ShapeData], labels: set[int]) -> None:
    if len(shapes) > MOST_SHAPES:
        raise Refusal(f"A frame holds at most {MOST_SHAPES} shapes.")
    if len({shape["number"] for shape in shapes}) < len(shapes):
        raise Refusal("Two shapes have the same number.")
    if not labels >= {shape["label"] for shape in shapes}:
        raise Refusal("A label is not one of this study's. Reload the page to get the current labels.")
    if content.outcome == Revision.Outcome.EMPTY and shapes:
        raise Refusal('A frame marked "nothing here" cannot have shapes.')
    if content.outcome == Revision.Outcome.UNUSABLE and not content.unusable_reason:
        raise Refusal("Say why the frame is unusable.")


def _new_shape(frame: Frame, data: ShapeData) -> Shape:
    masks.check(data["mask"], frame.height, frame.width)
    return Shape(
        frame=frame,
        number=data["number"],
        label_id=data["label"],
        mask=data["mask"],
        area=masks.area(data["mask"], frame.height, frame.width),
        origin=data["origin"],
        view=data["view"],
        specimen_id=data["specimen"],
    )


def _check_links(frame: Frame, shapes: list[Shape]) -> None:
    named = {shape.specimen_id for shape in shapes if shape.specimen_id is not None}
    if named and Specimen.objects.filter(pk__in=named, procedure__patient=frame.patient_id).count() < len(named):
        raise Refusal("A shape names a specimen that is not this patient's.")
