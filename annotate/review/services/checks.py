"""What must be put right before a tracing can be approved. Every way of approving goes through `refuse_flagged`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from annotate.cases.models import Frame
from annotate.papillae.models import Representative
from annotate.studies.models import Label
from annotate.tracing.models import Revision, Shape
from mlcore import masks
from mlcore.errors import Refusal
from mlcore.papillae.coverage import strays


def refuse_flagged(frame: Frame, revision: Revision) -> None:
    if flags := _flags(frame, revision, revision.shapes.select_related("label"), _rivals([frame])):
        raise Refusal(" ".join(flags))


def flag(entries: Sequence[Any]) -> None:
    """Set `flags` on each tracing that `queue.with_tracings` has loaded."""
    rivals = _rivals(entry.frame for entry in entries)
    for entry in entries:
        entry.frame.rivalled = rivals.get(entry.frame.pk)
        for tracing in entry.frame.versions:
            tracing.flags = _flags(entry.frame, tracing.head, tracing.head.shapes.all(), rivals)


def _flags(frame: Frame, revision: Revision, shapes: Iterable[Shape], rivals: dict[int, Any]) -> list[str]:
    if revision.outcome == Revision.Outcome.UNUSABLE:
        return []
    off = _off(frame, shapes, revision.complete_labels)
    flags = [f"A {guest} lies outside any {host}. Correct or return the tracing." for guest, host in off]
    if papilla := rivals.get(frame.pk):
        flags.append(f"{papilla} has more than one representative frame. Keep one, under Papillae.")
    return flags


def _off(frame: Frame, shapes: Iterable[Shape], complete: Iterable[int]) -> list[tuple[Label, Label]]:
    """Each label with a part that is off the label it should lie on. A host that was not traced may be anywhere."""
    size, traced = (frame.height, frame.width), defaultdict(list)
    for shape in shapes:
        traced[shape.label].append(shape.mask)
    found = []
    for host in {label.within_id for label in traced} & set(complete):
        hosts = [counts for label in traced if label.pk == host for counts in traced[label]]
        guests = {label: masks.union(traced[label], *size) for label in traced if label.within_id == host}
        _, lying, within = masks.overlap(hosts, list(guests.values()), *size)
        if within < lying:
            decoded = {label: masks.decode(counts, *size) for label, counts in guests.items()}
            off = strays(masks.decode(masks.union(hosts, *size), *size), decoded.values())
            found += [(label, label.within) for label, mask in decoded.items() if label.within and mask[off].any()]
    return found


def _rivals(frames: Iterable[Frame]) -> dict[int, Any]:
    """By frame, the papilla that it represents together with another usable frame."""
    usable = Representative.objects.exclude(frame__status=Frame.Status.UNUSABLE)
    shared = Representative.objects.filter(frame__in=[frame.pk for frame in frames]).values("papilla")
    by_papilla = defaultdict(list)
    for row in usable.filter(papilla__in=shared).select_related("papilla"):
        by_papilla[row.papilla].append(row.frame_id)
    return {frame: papilla for papilla, owned in by_papilla.items() if len(owned) > 1 for frame in owned}
