"""Taking a batch's annotations in, choosing their labels, and accepting or discarding them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

from django.db import transaction
from django.db.models import Count, Q

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.models import Batch, Frame
from annotate.imports.annotations import labels
from annotate.imports.annotations.frames import FrameFinder
from annotate.imports.annotations.models import AnnotationSet, LeftOut, StagedSheet
from annotate.imports.annotations.outcomes import Outcomes
from annotate.imports.annotations.staging import Progress, Stager, left_out
from annotate.imports.annotations.storing import store
from annotate.jobs.models import Job
from annotate.jobs.running import Run
from annotate.jobs.services import JobKind, enqueue
from mlcore.errors import Refusal
from mlcore.formats.legends import is_background
from mlcore.formats.readers import png
from mlcore.formats.reading import Found
from mlcore.formats.sheets import UNNAMED, shown

ACCEPT = JobKind("Accepting annotations", f"{__name__}.run_accept", Job.Queue.MEDIA, priority=10)
State = AnnotationSet.State
_FRAMES_AT_ONCE = 50
_LISTED = 200


def take_annotations(
    *,
    batch: Batch,
    found: Found,
    frames: Mapping[str, Sequence[Frame]],
    columns: Mapping[str, Mapping[str, str]],
    label: str,
    approve: bool,
    user: User | None,
    progress: Progress,
) -> tuple[dict[str, Any], dict[str, str]]:
    """Stage what was found and, with `approve`, accept it at once. `frames` and `columns` go by picture name.

    Gives the summary, and the cause of each file that failed.
    """
    AnnotationSet.objects.filter(batch=batch).delete()  # left by an attempt that was cut short
    annotations = AnnotationSet.objects.create(
        batch=batch,
        study=batch.study,
        formats=sorted({source.format for source in found.sources}),
        styles={name: asdict(entry) for name, entry in found.styles.items()},
    )
    rows = {frame.pk: row for name, row in columns.items() for frame in frames.get(name, ())}
    stager = Stager(annotations, FrameFinder(batch.study, frames, found.others), rows)
    try:
        stager.stage(found.sources, progress)
    except BaseException:
        annotations.delete()
        raise
    if label and annotations.formats == [png.FORMAT] and not stager.shapes and stager.drawn:
        # Every mask is blank, which says that there is none of the label.
        stager.shapes[f"{UNNAMED}255"] = 0
        stager.drawn[0].add(f"{UNNAMED}255")
    annotations.names = labels.propose(annotations, stager.shapes, label.strip())
    annotations.drawn = [sorted(stager.drawn[group]) for group in range(len(stager.drawn))]
    counts = annotations.sheets.aggregate(
        frames=Count("frame", distinct=True),
        empty=Count("frame", distinct=True, filter=Q(shapes=[], omissions=[], traced__isnull=True)),
    )
    annotations.frames, annotations.empty_frames = counts["frames"], counts["empty"]
    annotations.state = State.WAITING if annotations.frames else State.DISCARDED
    annotations.save()
    if approve and annotations.frames and not (_unlabelled(annotations) or _unoriented(annotations)):
        annotations = _accept(annotations.pk, approve=True, previewed=False, user=user, progress=progress)
    return summary(annotations), stager.failures


def summary(annotations: AnnotationSet) -> dict[str, Any]:
    count = annotations.left_out.count()
    if annotations.state == State.ACCEPTED:
        message = f"Tracings added: {annotations.tracings:,}."
        if annotations.empty_frames and annotations.keep_empty:
            message += f" Pictures with nothing on them: {annotations.empty_frames:,}."
        if annotations.unchanged:
            message += f" Frames left as they were: {annotations.unchanged:,}."
        if annotations.labels_added:
            message += f" New labels: {', '.join(annotations.labels_added)}."
    elif annotations.state == State.DISCARDED:
        message = "The annotations were discarded." if annotations.frames else "No annotation fitted a picture."
    else:
        cause = _unlabelled(annotations) or _unoriented(annotations)
        message = cause or "The annotations are waiting for you on the import's page."
    return {
        "id": annotations.batch_id,
        "state": annotations.state,
        "frames": annotations.frames,
        "shapes": sum(entry["shapes"] for entry in annotations.names if entry["label"]),
        "tracings": annotations.tracings,
        "unchanged": annotations.unchanged,
        "labels_added": annotations.labels_added,
        "left_out": list(annotations.left_out.values("file", "cause")[:_LISTED]),
        "left_out_count": count,
        "message": message,
    }


@transaction.atomic
def choose(
    *,
    annotations: AnnotationSet,
    names: Sequence[Mapping[str, Any]] = (),
    flip: bool | None = None,
    keep_empty: bool | None = None,
) -> AnnotationSet:
    """Each of `names` has a `name`, and its `label` or `complete` or both. What is not given stays as it is."""
    annotations = _waiting(annotations.pk)
    entries = {entry["name"]: entry for entry in annotations.names}
    for change in names:
        if change["name"] not in entries:
            raise Refusal(f"These annotations have no name '{change['name']}'.")
        if not is_background(label := change.get("label", "")):
            labels.check_name(label)
        entries[change["name"]].update(change)
    annotations.flip = annotations.flip if flip is None else flip
    annotations.keep_empty = annotations.keep_empty if keep_empty is None else keep_empty
    annotations.save(update_fields=["names", "flip", "keep_empty"])
    return annotations


@transaction.atomic
def start_accepting(*, annotations: AnnotationSet, approve: bool, user: User) -> Job:
    annotations = _waiting(annotations.pk)
    if _unlabelled(annotations):
        raise Refusal("Choose a label for at least one of the names.")
    annotations.job = enqueue(ACCEPT, study=annotations.study, by=user, annotations=annotations.pk, approve=approve)
    annotations.save(update_fields=["job"])
    return annotations.job


def run_accept(run: Run) -> dict[str, Any]:
    arguments = run.job.arguments
    pk, approve, user = arguments["annotations"], arguments["approve"], run.job.started_by
    return summary(_accept(pk, approve=approve, previewed=True, user=user, progress=run.progress))


@transaction.atomic
def discard(*, annotations: AnnotationSet, user: User) -> None:
    annotations = _waiting(annotations.pk)
    annotations.sheets.all().delete()
    annotations.state = State.DISCARDED
    annotations.save(update_fields=["state"])
    audit.record("discarded", annotations, by=user, study_id=annotations.study_id)


def sheets_by_frame(annotations: AnnotationSet, frames: Sequence[int]) -> list[list[StagedSheet]]:
    sheets = annotations.sheets.filter(frame__in=frames).select_related("frame").order_by("frame", "id")
    return [list(group) for _, group in groupby(sheets, lambda sheet: sheet.frame_id)]


def _accept(pk: int, *, approve: bool, previewed: bool, user: User | None, progress: Progress) -> AnnotationSet:
    """Each frame goes in whole and leaves the stage in the same transaction, so a second attempt carries on."""
    done = 0
    while True:
        with transaction.atomic():
            annotations = AnnotationSet.objects.select_for_update().get(pk=pk)
            if annotations.state != State.WAITING:
                return annotations
            if not done:
                annotations.labels_added += labels.add_chosen(annotations)
            waiting = annotations.sheets.order_by("frame").values_list("frame", flat=True).distinct()
            frames = list(waiting[:_FRAMES_AT_ONCE])
            _accept_frames(annotations, frames, approve=approve, previewed=previewed, user=user)
            if len(frames) < _FRAMES_AT_ONCE:
                annotations.state = State.ACCEPTED
                audit.record("accepted", annotations, by=user, study_id=annotations.study_id)
            annotations.save()
        done += len(frames)
        progress(done, annotations.frames, "Storing tracings")


def _accept_frames(
    annotations: AnnotationSet, frames: list[int], *, approve: bool, previewed: bool, user: User | None
) -> None:
    outcomes, reports = Outcomes(annotations), []
    for sheets in sheets_by_frame(annotations, frames):
        frame, outcome = sheets[0].frame, outcomes.of(sheets)
        if outcome.shapes or outcome.traced:
            doubt = "" if previewed else next((sheet.doubt for sheet in sheets if sheet.doubt), "")
            stored = store(frame, outcome, approve=approve and not doubt, user=user)
            if doubt and stored.changed:
                outcome.left_out.append((sheets[0].file, f"It went to review instead of being approved. {doubt}"))
            annotations.tracings += stored.changed
            annotations.unchanged += not stored.changed
            outcome.left_out += [(sheets[0].file, stored.cause)] if stored.cause else []
        for file, pairs in groupby(outcome.left_out, lambda pair: pair[0]):
            reports += left_out(annotations, file, (cause for _, cause in pairs), frame)
    LeftOut.objects.bulk_create(reports)
    annotations.sheets.filter(frame__in=frames).delete()


def _waiting(pk: int) -> AnnotationSet:
    annotations = AnnotationSet.objects.select_for_update().get(pk=pk)
    if annotations.state != State.WAITING or annotations.is_being_accepted:
        raise Refusal("These annotations have been accepted or discarded already.")
    return annotations


def _unoriented(annotations: AnnotationSet) -> str:
    """An object map does not say which row is the top. Only an ANALYZE image stores its own rows in the same order."""
    if not annotations.sheets.filter(can_flip=True, frame__recording__voxels="").exists():
        return ""
    return (
        "The annotations are waiting: an object map may lie upside down on a picture that is not an ANALYZE image. "
        "Check the outlines on the import's page."
    )


def _unlabelled(annotations: AnnotationSet) -> str:
    """What to do when no shape has a label; otherwise nothing."""
    drawn = [entry for entry in annotations.names if entry["shapes"]]
    if any(entry["label"] for entry in drawn or annotations.names) or not (drawn or png.FORMAT in annotations.formats):
        return ""
    if [entry["name"] for entry in drawn] == [UNNAMED]:
        return "The annotations are waiting: their shapes have no label. Give one with --label or on the import's page."
    names = ", ".join(shown(entry["name"]) for entry in drawn[:5]) or "blank masks"
    remedy = "Name a binary mask with --label, or list other masks' values in labels.csv (index, name)"
    if png.FORMAT not in annotations.formats:
        remedy = "Add the labels in the study's settings and import again"
    return f"The annotations are waiting: no label matches {names}. {remedy}, or choose labels on the import's page."
