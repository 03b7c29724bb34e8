"""What a person should do next in a study, most pressing first."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.contrib.humanize.templatetags.humanize import intcomma
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone
from django.utils.timesince import timesince

from annotate.accounts.models import BACKED_UP, AuditEvent, User
from annotate.cases.models import Frame
from annotate.imports.annotations.models import AnnotationSet
from annotate.imports.models import Import
from annotate.labs.classes import current_results
from annotate.learning.models import ModelVersion, Snapshot
from annotate.reports.browsing import SKIPPED
from annotate.review.models import Review
from annotate.review.services import queue
from annotate.studies.models import Study
from annotate.tracing.models import Tracing
from annotate.tracing.services.queue import returned_to, skipped_by_all, waiting_for

_BETWEEN_BACKUPS = timedelta(days=7)


@dataclass(frozen=True)
class Step:
    title: str
    why: str
    button: str = ""
    address: str = ""
    posts: bool = False


def next_steps(study: Study, user: User, frames: dict[str, int]) -> list[Step]:
    """`frames` are the counts by status."""
    steps = [*_returned(study, user)]
    if study.can_administer:
        steps += _setting_up(study, frames)
    if study.can_review:
        steps += _reviewing(study, user, frames)
    if study.can_administer:
        steps += _training(study, frames)
    if user.is_superuser and not study.synthetic and any(frames.values()):
        steps += _backing_up(study)
    steps += _tracing(study, user, frames)
    if study.can_review and not study.is_radiograph and any(frames.values()) and not current_results(study).exists():
        why = "The classifier learns each stone's composition from them. Tracers never see them."
        steps.append(Step("Enter lab results", why, "Lab results", _page("labs", study)))
    return steps


def _returned(study: Study, user: User) -> Iterator[Step]:
    if count := returned_to(study, user).count():
        why = "They come first when you trace, with the reviewer's comments."
        yield Step(f"Mend {_counted(count, 'returned frame')}", why, "Mend", _page("trace", study))


def _setting_up(study: Study, frames: dict[str, int]) -> Iterator[Step]:
    uploads = Import.objects.filter(batch__study=study, fingerprint="")
    if broken := uploads.filter(summary__isnull=True, job=None).last():
        why = "What has arrived is kept. Choose the same files to send the rest."
        yield Step("Finish an upload", why, "Finish", broken.get_absolute_url())
    if count := study.recordings.filter(confirmed_at=None, outdated=False).count():
        why = "Until you have checked that no name shows, nobody else sees them."
        yield Step(f"Confirm the blanking of {_counted(count, 'recording')}", why, "Check", _page("blanking", study))
    elif not broken and not any(frames.values()):
        why = "Videos, pictures, DICOM or zips, with old tracings if you have any."
        yield Step("Import recordings", why, "Import", _page("imports", study))
    if waiting := AnnotationSet.objects.filter(study=study, state=AnnotationSet.State.WAITING).first():
        address = reverse("annotations", args=[study.slug, waiting.batch_id])
        yield Step("Accept imported tracings", "See that they lie on the right pixels.", "Preview", address)
    if not study.allow_self_review and study.memberships.count() < 2:
        why = "Each gets a link to join. If you work alone, allow approving your own tracings in Settings instead."
        yield Step("Invite tracers and a reviewer", why, "Invite", _page("people", study))


def _reviewing(study: Study, user: User, frames: dict[str, int]) -> Iterator[Step]:
    sizes = queue.sizes(study, user, frames)
    if count := sizes.ready:
        why = "One key press each, the likeliest errors first."
        yield Step(f"Review {_counted(count, 'frame')}", why, "Review", _page("review", study))
    elif study.can_administer and not sizes.held_back and (count := sizes.own):
        why = "Nobody approves their own work unless the study allows it. Allow it if you work alone."
        title = f"Find a reviewer for your {_counted(count, 'tracing')}, or allow approving your own"
        yield Step(title, why, "Settings", _page("settings", study))
    if count := skipped_by_all(study).count():
        why = "No tracer will be handed them again. Trace them yourself, or mark them unusable."
        title = f"Decide on {_counted(count, 'frame')} that every tracer skipped"
        yield Step(title, why, "Look", f"{_page('frames', study)}?status={SKIPPED}")


def _training(study: Study, frames: dict[str, int]) -> Iterator[Step]:
    if not frames[Frame.Status.APPROVED] or study.jobs.unfinished().filter(queue="train").exists():
        return
    last = Snapshot.objects.filter(study=study).last()
    if last is None:
        why = f"It learns from the {_counted(frames[Frame.Status.APPROVED], 'approved frame')}, and then pre-fills."
        yield Step("Train the first model", why, "Train", _page("retrain", study), posts=True)
        return
    since = Review.objects.filter(revision__tracing__study=study, created_at__gt=last.created_at)
    if count := since.filter(decision=Review.Decision.APPROVED, revision__head_of__state="approved").count():
        why = f"Since the last retrain, reviewers have approved {_counted(count, 'frame')}."
        yield Step("Retrain the models", why, "Retrain", _page("retrain", study), posts=True)
    elif ModelVersion.objects.with_staleness().filter(study=study, live=True, stale=True).exists():  # type: ignore[misc]
        why = "Lab results, classes or patients have changed since a live model was trained."
        yield Step("Retrain the models", why, "Retrain", _page("retrain", study), posts=True)


def _backing_up(study: Study) -> Iterator[Step]:
    events = AuditEvent.objects.filter(study=study, action=BACKED_UP)
    last = events.order_by("pk").values_list("at", flat=True).last()
    if timezone.now() - (last or study.created_at) > _BETWEEN_BACKUPS:
        since = f"The last backup is {timesince(last, depth=1)} old" if last else "This study is in no backup"
        yield Step("Make a backup", f"{since}. On the server, run: ./run backup FILE")


def _tracing(study: Study, user: User, frames: dict[str, int]) -> Iterator[Step]:
    own = study.tracings.filter(tracer=user, submitted_at__isnull=False)
    practise = []
    if frames[Frame.Status.APPROVED] and not study.can_review:
        why = "Trace a frame that is already approved, and see your score."
        practise = [Step("Practise", why, "Practise", _page("trace", study) + "?practice=1")]
    is_new = bool(practise) and not own.exists()
    if is_new:
        yield from practise
    if left := _left_to_trace(study, user, frames):
        why = f"{_counted(left, 'frame')} still to trace. You get one that nobody else has."
        yield Step("Trace the next frame", why, "Trace", _page("trace", study))
    if not is_new:
        yield from practise


def _left_to_trace(study: Study, user: User, frames: dict[str, int]) -> int:
    untraced = [Frame.Status.NEW, Frame.Status.QUEUED]
    skipped = study.tracings.filter(
        tracer=user, state=Tracing.State.SKIPPED, frame__in=Frame.objects.released().filter(status__in=untraced)
    )
    # Second reads, and returned work that anybody may mend.
    again = waiting_for(study, user).exclude(frame__status__in=untraced)
    return sum(frames[status] for status in untraced) - skipped.filter(practice=False).count() + again.count()


def _page(name: str, study: Study) -> str:
    return reverse(name, args=[study.slug])


def _counted(count: int, noun: str) -> str:
    return f"{intcomma(count)} {noun}{pluralize(count)}"
