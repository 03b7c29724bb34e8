"""Where each papilla stands, and its coverage. Only an approved tracing measures it; a model only estimates."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, TextChoices

from annotate.cases.models import Frame
from annotate.learning.models import Prediction
from annotate.papillae.models import Papilla, Representative
from annotate.review.models import Review
from annotate.studies.models import Label, Study
from annotate.studies.schemes import scheme_of
from annotate.tracing.models import Assignment, Revision, Tracing
from mlcore import masks
from mlcore.papillae import coverage
from mlcore.papillae.coverage import Coverage, Scheme

_COUNTED_AT_ONCE = 200


class State(TextChoices):
    MEASURED = "measured"
    NOT_SEEN = "not_seen", "Not seen"
    NO_FRAME = "no_frame", "Needs a frame"
    NOT_TRACED = "not_traced", "Not traced"
    IN_REVIEW = "in_review", "In review"
    TWO_FRAMES = "two_frames", "Two frames"
    TWO_PAPILLAE = "two_papillae", "Two papillae in its frame"


@dataclass
class Finding:
    papilla: Papilla
    state: State
    rows: list[Any] = field(default_factory=list)
    """Its representatives, less those whose recordings are hidden."""
    shown: Any = None
    """The one that `measured` or `estimated` is from, or would be."""
    measured: Coverage | None = None
    estimated: Coverage | None = None
    is_repeat: bool = False
    """Another procedure's mapping of its pole stands for the patient."""

    @property
    def has_rivals(self) -> bool:
        return sum(row.frame.status != Frame.Status.UNUSABLE for row in self.rows) > 1


def of(study: Study, papillae: QuerySet[Papilla]) -> list[Finding]:
    """In anatomical order, with the same few queries however many there are."""
    rows, owned = list(_with_sources(Representative.objects.filter(papilla__in=papillae))), defaultdict(list)
    _count(rows, scheme_of(study.labels.all()))
    for row in rows:
        owned[row.papilla_id].append(row)
    return [_finding(papilla, owned[papilla.pk]) for papilla in papillae.select_related("procedure__patient")]


def overlays(rows: list[Any], labels: Iterable[Label]) -> dict[int, list[dict[str, Any]]]:
    """By frame, the masks that each row's figures come from, as `review/picture.html` takes them."""
    stack = sorted(labels, key=lambda label: (label.part != "papilla", label.order))
    traced = _masks(rows)
    return {
        row.pk: [
            {"mask": counts, "label": label}
            for label in stack
            if (counts := traced[row.pk].get(label.pk)) and masks.area(counts, row.frame.height, row.frame.width)
        ]
        for row in rows
    }


def after_review(instance: Review, **_: object) -> None:
    """Count at approval, so that the first look at a large import's cohort is not kept waiting."""
    if instance.decision == Review.Decision.APPROVED:
        tracing = instance.revision.tracing
        if rows := list(_with_sources(Representative.objects.filter(frame=tracing.frame_id))):
            _count(rows, scheme_of(Label.objects.filter(study=tracing.study_id)))


def _with_sources(rows: QuerySet[Representative]) -> QuerySet[Any]:
    """Each with its approved `revision`, and the live segmenter's `prediction` where that may be shown."""
    approved = Tracing.objects.approved().filter(frame=OuterRef("frame"))
    # Reviewers trace too, so they see no answer for a frame that is read blind or that scores models.
    unaided = Assignment.objects.filter(Q(blind=True) | Q(at_random=True), frame=OuterRef("frame"))
    scoring = Tracing.objects.filter(frame=OuterRef("frame"), scorable=True)
    answer = Prediction.objects.filter(~Exists(unaided), ~Exists(scoring), frame=OuterRef("frame"), model__live=True)
    released = rows.filter(frame__recording__confirmed_at__isnull=False).select_related("frame").defer("frame__vector")
    return released.annotate(revision=Subquery(approved.values("head")), prediction=Subquery(answer.values("pk")[:1]))


def _count(rows: list[Any], scheme: Scheme | None) -> None:
    """Bring `pixels` up to date."""
    stale = []
    for row in rows:
        source = row.revision or row.prediction
        digest = hashlib.sha256(repr((source, scheme)).encode()).hexdigest() if source else ""
        if digest != row.counted_from:
            row.counted_from = digest
            stale.append(row)
    for start in range(0, len(stale), _COUNTED_AT_ONCE):
        part = stale[start : start + _COUNTED_AT_ONCE]
        traced = _masks(part)
        for row in part:
            found = scheme and coverage.measure(traced[row.pk], scheme, row.frame.height, row.frame.width)
            row.pixels = found and asdict(found)
        Representative.objects.bulk_update(part, ["pixels", "counted_from"])


def _masks(rows: list[Any]) -> dict[int, Mapping[int, str]]:
    """By frame, the counts of each label that is known."""
    revisions = [row.revision for row in rows if row.revision]
    known = dict(Revision.objects.filter(pk__in=revisions).values_list("pk", "complete_labels"))
    links = Revision.shapes.through.objects.filter(revision__in=revisions)
    shapes = defaultdict(list)
    for revision, label, mask in links.values_list("revision", "shape__label", "shape__mask"):
        shapes[revision, label].append(mask)
    estimated = [row.prediction for row in rows if row.prediction and not row.revision]
    answers = dict(Prediction.objects.filter(pk__in=estimated).values_list("pk", "masks"))
    found: dict[int, Mapping[int, str]] = {}
    for row in rows:
        size = row.frame.height, row.frame.width
        if row.revision:
            found[row.pk] = {label: masks.union(shapes[row.revision, label], *size) for label in known[row.revision]}
        else:
            found[row.pk] = {int(label): counts for label, counts in answers.get(row.prediction, {}).items()}
    return found


def _finding(papilla: Papilla, rows: list[Any]) -> Finding:
    usable = [row for row in rows if row.frame.status != Frame.Status.UNUSABLE]
    approved = [row for row in usable if row.revision]
    if not usable:
        return Finding(papilla, State.NO_FRAME if papilla.recording_id else State.NOT_SEEN, rows)
    if len(candidates := approved or usable) > 1:
        return Finding(papilla, State.TWO_FRAMES, rows)
    [row] = candidates
    counted = row.pixels and Coverage(**row.pixels)
    if not approved:
        state = State.IN_REVIEW if row.frame.status == Frame.Status.SUBMITTED else State.NOT_TRACED
        return Finding(papilla, state, rows, row, estimated=counted if counted and counted.parts == 1 else None)
    if counted and not counted.whole:
        return Finding(papilla, State.NOT_SEEN, rows, row)
    if counted and counted.parts > 1:
        return Finding(papilla, State.TWO_PAPILLAE, rows, row)
    if not (counted and counted.sizes):
        return Finding(papilla, State.NOT_TRACED, rows, row)
    return Finding(papilla, State.MEASURED, rows, row, measured=counted)
