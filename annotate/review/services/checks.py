"""What must be put right before a tracing can be approved. Every way of approving goes through `refuse_flagged`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from annotate.cases.models import Frame
from annotate.papillae.models import Papilla, Representative
from annotate.studies.models import Label
from annotate.tracing.models import Revision, Shape
from mlcore import masks
from mlcore.errors import Refusal
from mlcore.papillae.coverage import strays
from mlcore.segmentation.pieces import pieces

_MOST_SHOWN = 20


class Stray(NamedTuple):
    """A part of a label that is off the label it should lie on, and the middle of that part."""

    label: Label
    x: int
    y: int


def refuse_flagged(frame: Frame, revision: Revision) -> None:
    off = _strays(frame, revision, revision.shapes.select_related("label"))
    if flags := _flags(revision, off, _rivals([frame]).get(frame.pk)):
        raise Refusal(" ".join(flags))


def flag(entries: Sequence[Any]) -> None:
    """Set `flags` and `strays` on each tracing that `queue.with_tracings` has loaded, and `rivalled` on its frame."""
    rivals = _rivals(entry.frame for entry in entries)
    for frame in (entry.frame for entry in entries):
        frame.rivalled = rivals.get(frame.pk)
        for tracing in frame.versions:
            tracing.strays = _strays(frame, tracing.head, tracing.head.shapes.all())
            tracing.flags = _flags(tracing.head, tracing.strays, frame.rivalled)


def _flags(revision: Revision, off: list[Stray], rivalled: Papilla | None) -> list[str]:
    if revision.outcome == Revision.Outcome.UNUSABLE:
        return []
    labels = dict.fromkeys(each.label for each in off)
    flags = [f"A {label} lies outside any {label.within}. Correct or return the tracing." for label in labels]
    return flags + ([f"{rivalled} has more than one representative frame. Keep one."] if rivalled else [])


def _strays(frame: Frame, revision: Revision, shapes: Iterable[Shape]) -> list[Stray]:
    """A host that was not fully traced may be anywhere, so nothing is off it."""
    size, traced = (frame.height, frame.width), defaultdict(list)
    for shape in shapes:
        traced[shape.label].append(shape.mask)
    found = []
    for host in {label.within_id for label in traced} & set(revision.complete_labels):
        hosts = [counts for label in traced if label.pk == host for counts in traced[label]]
        guests = {label: masks.union(traced[label], *size) for label in traced if label.within_id == host}
        _, lying, within = masks.overlap(hosts, list(guests.values()), *size)
        if within < lying:
            decoded = {label: masks.decode(counts, *size) for label, counts in guests.items()}
            off = strays(masks.decode(masks.union(hosts, *size), *size), decoded.values())
            for label, mask in decoded.items() if off.any() else ():
                for piece in pieces(masks.encode(mask & off), *size, _MOST_SHOWN):
                    left, top, right, bottom = masks.bounds(piece, *size)
                    found.append(Stray(label, (left + right) // 2, (top + bottom) // 2))
    return found


def _rivals(frames: Iterable[Frame]) -> dict[int, Papilla]:
    """By frame, the papilla that it represents together with another usable frame."""
    usable = Representative.objects.exclude(frame__status=Frame.Status.UNUSABLE)
    shared = Representative.objects.filter(frame__in=[frame.pk for frame in frames]).values("papilla")
    by_papilla = defaultdict(list)
    for row in usable.filter(papilla__in=shared).select_related("papilla"):
        by_papilla[row.papilla].append(row.frame_id)
    return {frame: papilla for papilla, owned in by_papilla.items() if len(owned) > 1 for frame in owned}
