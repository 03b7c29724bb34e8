"""What has happened to a frame, as far as the visitor may know."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet, prefetch_related_objects

from annotate.accounts.models import User
from annotate.cases.models import Frame
from annotate.review.models import Review
from annotate.review.services import differences
from annotate.studies.models import Role
from annotate.tracing.models import Revision, Tracing
from mlcore.errors import Refusal


def released_revisions() -> QuerySet[Revision]:
    return Revision.objects.filter(tracing__frame__recording__confirmed_at__isnull=False, tracing__practice=False)


def visible_tracings(user: User, role: Role) -> QuerySet[Tracing]:
    """A tracer sees only their own. Approved work stays hidden too, since it is the answer to a practice frame."""
    tracings = Tracing.objects.filter(practice=False, head__isnull=False)
    return tracings if role >= Role.REVIEWER else tracings.filter(tracer=user)


def leading(tracings: Iterable[Tracing]) -> Tracing | None:
    """The one that has got furthest, which stands for the frame."""
    progress: list[str] = [Tracing.State.RETURNED, Tracing.State.SUBMITTED, Tracing.State.APPROVED]
    return max(tracings, key=lambda each: progress.index(each.state) if each.state in progress else -1, default=None)


def visible_revisions(user: User, role: Role) -> QuerySet[Revision]:
    """For a tracer, their own and what a reviewer made of them, but no unfinished correction."""
    if role >= Role.REVIEWER:
        return released_revisions()
    is_decided = Exists(Review.objects.filter(revision=OuterRef("pk")))
    return released_revisions().filter(Q(author=user) | Q(head_of__isnull=False) | is_decided, tracing__tracer=user)


def steps(frame: Frame, user: User, role: Role) -> QuerySet[Revision]:
    """The frame's revisions, newest first, with their decisions."""
    on_frame = visible_revisions(user, role).filter(tracing__frame=frame).order_by("-created_at")
    decisions = Prefetch("reviews", Review.objects.select_related("reviewer"))
    marked = on_frame.annotate(is_head=Exists(Tracing.objects.filter(head=OuterRef("pk"))))
    return marked.select_related("author", "tracing__tracer").defer("tracing__prefill").prefetch_related(decisions)


@dataclass(frozen=True)
class Comparison:
    before: Revision | None
    after: Revision
    differences: list[differences.Difference]
    gained: str
    lost: str


def compare(frame: Frame, revision: Revision, among: QuerySet[Revision], against: UUID | None = None) -> Comparison:
    """By default with the last version that differs or, for an approved correction, with what was corrected."""
    if against:
        if (before := among.filter(pk=against).first()) is None:
            raise Refusal("That is not a revision of this frame.")
    elif revision.author_id != revision.tracing.tracer_id and revision.reviews.exists():
        earlier = among.filter(tracing=revision.tracing_id, refused=False, created_at__lt=revision.created_at)
        before = earlier.filter(author=revision.tracing.tracer_id).first()
    else:
        before = _last_different(revision, among)
    prefetch_related_objects([each for each in (before, revision) if each], differences.labelled_shapes())
    by_label = differences.by_label(frame, before, revision)
    return Comparison(before, revision, by_label, *differences.changed_pixels(frame, before, revision))


def _last_different(revision: Revision, among: QuerySet[Revision]) -> Revision | None:
    """Submitting adds a revision that changes nothing. Mended work is compared with the version that was returned."""
    earlier = among.filter(tracing=revision.tracing_id, created_at__lt=revision.created_at)
    if revision.tracing.head_id == revision.pk and (
        returned := earlier.filter(reviews__decision=Review.Decision.RETURNED).first()
    ):
        return returned
    # Revisions share the rows of the shapes that they leave alone.
    drawn = Revision.objects.filter(tracing=revision.tracing_id).annotate(held=ArrayAgg("shapes", order_by="shapes"))
    chain = {pk: (base, content) for pk, base, *content in drawn.values_list("pk", "base", "outcome", "held")}
    pk, content = chain[revision.pk]
    while pk and chain[pk][1] == content:
        pk = chain[pk][0]
    return among.filter(pk=pk).first() if pk else None
