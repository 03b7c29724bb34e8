"""How two revisions of one frame differ."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Prefetch

from annotate.cases.models import Frame
from annotate.studies.models import Label
from annotate.tracing.models import Revision, Shape
from mlcore import masks


@dataclass(frozen=True)
class Difference:
    """One label's pixels in each of two revisions, and in both."""

    label: Label
    before: int
    after: int
    both: int

    @property
    def added(self) -> int:
        return self.after - self.both

    @property
    def removed(self) -> int:
        return self.before - self.both

    @property
    def dice(self) -> float:
        return masks.dice(self.before, self.after, self.both)


def labelled_shapes(path: str = "shapes") -> Prefetch:
    return Prefetch(path, Shape.objects.select_related("label").order_by("label__order", "number"))


def by_label(frame: Frame, before: Revision | None, after: Revision) -> list[Difference]:
    """One for each label that either revision has a shape of."""
    first, second = _masks(before), _masks(after)
    return [
        Difference(label, *masks.overlap(first[label], second[label], frame.height, frame.width))
        for label in sorted({*first, *second}, key=lambda label: label.index)
    ]


def between_readers(frame: Frame, one: Revision, other: Revision) -> list[Difference]:
    """Only where both made a claim: an unusable frame and a label that was not fully traced are unknown."""
    if Revision.Outcome.UNUSABLE in (one.outcome, other.outcome):
        return []
    known = set(one.complete_labels) & set(other.complete_labels)
    return [difference for difference in by_label(frame, one, other) if difference.label.pk in known]


def differ_on_usability(one: Revision, other: Revision) -> bool:
    return (one.outcome == Revision.Outcome.UNUSABLE) != (other.outcome == Revision.Outcome.UNUSABLE)


def changed_pixels(frame: Frame, before: Revision | None, after: Revision) -> tuple[str, str]:
    """Masks of the pixels that some label gained, and of those that some label lost."""
    size = frame.height, frame.width
    first, second = _masks(before), _masks(after)
    gained, lost = [], []
    for label in {*first, *second}:
        if first[label] != second[label]:
            was, now = (masks.decode(masks.union(each[label], *size), *size) for each in (first, second))
            gained.append(masks.encode(now & ~was))
            lost.append(masks.encode(was & ~now))
    return masks.union(gained, *size), masks.union(lost, *size)


def _masks(revision: Revision | None) -> defaultdict[Label, list[str]]:
    grouped = defaultdict(list)
    for shape in revision.shapes.all() if revision else ():
        grouped[shape.label].append(shape.mask)
    return grouped
