"""What a frame's staged sheets come to under the choices made so far. The preview and acceptance both ask here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from annotate.imports.annotations import labels
from annotate.imports.annotations.models import AnnotationSet, StagedSheet
from annotate.studies.models import Label
from mlcore.formats.legends import is_background
from mlcore.formats.settling import BACKGROUND, Settled, settle
from mlcore.formats.sheets import Shape, shown


@dataclass
class Outcome:
    shapes: list[tuple[Label, Shape]] = field(default_factory=list)
    traced: list[Label] = field(default_factory=list)
    unlabelled: list[str] = field(default_factory=list)
    """The masks of the shapes that have no label chosen."""
    left_out: list[tuple[str, str]] = field(default_factory=list)
    """File and cause."""


class Outcomes:
    def __init__(self, annotations: AnnotationSet) -> None:
        self._annotations = annotations
        by_name = labels.chosen(annotations)
        self.labels = {label.index: label for label in by_name.values()}
        self.indices = {
            entry["name"]: BACKGROUND if is_background(entry["label"]) else by_name[entry["label"].lower()].index
            for entry in annotations.names
            if entry["label"]
        }
        self._orders = {index: label.order for index, label in self.labels.items()}
        self._doubts = {
            entry["name"]: {label.index for label in by_name.values() if labels.resembles(entry["name"], label.name)}
            for entry in annotations.names
            if not entry["label"]
        }
        self._partial = {self.indices.get(entry["name"]) for entry in annotations.names if not entry["complete"]}

    def of(self, sheets: Sequence[StagedSheet]) -> Outcome:
        """Sheets of one frame. Where two trace the same label differently, only one can stand."""
        outcome = Outcome()
        ranked = [(sheet, self._settled(sheet)) for sheet in sorted(sheets, key=lambda one: (-one.closeness, one.pk))]
        taken: set[int] = set()
        for position, (sheet, settled) in enumerate(ranked):
            causes = [
                f"A shape ({shown(shape['label'])}) was left out: no label of the study was chosen for that name."
                for shape in sheet.shapes
                if shape["label"] not in self.indices
            ]
            outcome.unlabelled += settled.unlabelled
            rivals = [
                other
                for place, (other, its) in enumerate(ranked)
                if _disagree(settled, its)
                and (place < position or (other.group, other.closeness) == (sheet.group, sheet.closeness))
            ]
            if rivals:
                causes.append(f"{rivals[0].file} traces the same picture differently.")
            elif not _claimed(settled) and not causes and not sheet.omissions:
                causes.append("It has no shapes, and was taken as not traced.")
            elif new := _claimed(settled) - taken:
                outcome.shapes += [(self.labels[index], shape) for index, shape in settled.shapes if index in new]
                outcome.traced += [self.labels[index] for index in sorted(settled.traced & new)]
                taken |= new
            outcome.left_out += [(sheet.file, cause) for cause in causes]
        return outcome

    def _settled(self, sheet: StagedSheet) -> Settled:
        traced = sheet.traced
        if traced is None:
            traced = self._annotations.drawn[sheet.group] if sheet.shapes or self._annotations.keep_empty else []
        settled = settle(
            [Shape(**shape) for shape in sheet.shapes],
            sheet.omissions,
            traced,
            labels=self.indices,
            orders=self._orders,
            size=(sheet.frame.height, sheet.frame.width),
            flip=sheet.can_flip and self._annotations.flip,
        )
        # What was left out as "stnoe" or "kidney stone" may well be a stone.
        names = [*sheet.omissions, *(shape["label"] for shape in sheet.shapes)]
        doubted = self._partial.union(*(self._doubts.get(name, ()) for name in names))
        return replace(settled, traced=settled.traced - doubted)


def _claimed(settled: Settled) -> set[int]:
    return {index for index, _ in settled.shapes} | settled.traced


def _disagree(first: Settled, second: Settled) -> bool:
    shared = _claimed(first) & _claimed(second)
    one, other = ({(index, shape.mask) for index, shape in it.shapes if index in shared} for it in (first, second))
    return one != other
