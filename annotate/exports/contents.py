"""Writes a study's ground truth into a folder, a few frames at a time."""

import hashlib
import shutil
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from django.template.loader import render_to_string
from django.utils import timezone

from annotate.cases.models import Frame, Patient
from annotate.exports.papillae import Papillae
from annotate.labs.case_columns import FRAME_COLUMNS, SPECIMEN_COLUMNS, Cases
from annotate.studies.models import Study
from annotate.tracing.models import Revision, Shape
from mlcore.errors import Refusal
from mlcore.formats.writers import WRITERS
from mlcore.formats.writing import Label, Losses, Outline, TracedFrame, join_names
from mlcore.tables import write_csv

Progress = Callable[[int, int, str], None]

_FRAMES_AT_ONCE = 250
_COLUMNS = (
    "file",
    *FRAME_COLUMNS,
    "view",
    "width",
    "height",
    "recording",
    "time_ms",
    "traced_labels",
    "unknown_labels",
)
_SPACING_COLUMNS = ("spacing_x_mm", "spacing_y_mm", "spacing_at")
_EIGHT_BIT_FORMATS = {"cvat", "yolo"}
_DEPTH = "This format's tools expect 8 bits, so a film shows only its own window. PNG masks and COCO keep every level."
_SPECIMENS = "A frame's stones belong to different specimens, so frames.csv gives it no specimen or composition."


class Contents:
    def __init__(self, study: Study, format: str, *, source_names: bool) -> None:
        self._study, self._format, self._source_names = study, format, source_names
        # Later work could name a label or a patient that is not among those read here.
        self._tracings = study.tracings.ground_truth().filter(head__created_at__lte=timezone.now())
        self._cases = Cases(study, source_names=source_names)
        self._papillae = Papillae(study, self._cases)
        labels = list(study.labels.all())
        self._labels = {label.pk: Label(label.index, label.name, label.colour, label.order) for label in labels}
        self._stones = {label.pk for label in labels if label.is_stone}
        self._losses = Losses()
        self._counts = Counter[tuple[str, object]]()
        self._patients: dict[str, set[int]] = defaultdict(set)
        self.frames, self.digest = array("q"), hashlib.sha256()
        """The ids of the frames that were written, in order, and a digest of their pixel hashes."""

    def write(self, folder: Path, progress: Progress) -> dict[str, Any]:
        if not (ids := array("q", self._tracings.order_by("frame_id").values_list("pk", flat=True).iterator())):
            raise Refusal("There is nothing to export: no tracing is approved on a recording with confirmed blanking.")
        writer, labels = WRITERS[self._format], list(self._labels.values())
        columns: tuple[str, ...] = (*_COLUMNS, "source_name") if self._source_names else _COLUMNS
        columns += _SPACING_COLUMNS if self._study.is_radiograph else self._papillae.columns
        if writer.WITH_PICTURES:
            (folder / "images").mkdir()

        def frames(table: TextIO) -> Iterator[TracedFrame]:
            for done, (frame, head, shapes) in enumerate(self._approved(ids)):
                progress(done, len(ids), "Writing frames")
                traced, cells = self._describe(frame, head, shapes)
                if writer.WITH_PICTURES:
                    is_cut_down = bool(frame.levels) and self._format in _EIGHT_BIT_FORMATS
                    self._losses += Losses({_DEPTH: is_cut_down})
                    pixels = frame.picture if is_cut_down else frame.levels or frame.picture
                    with pixels.open("rb") as stored, (folder / "images" / traced.file).open("wb") as copy:
                        shutil.copyfileobj(stored, copy)
                write_csv(table, _cells(cells, columns), [])  # a header is a row like any other
                yield traced

        with _table(folder / "frames.csv") as table:
            write_csv(table, columns, [])
            self._losses.update(writer.write(folder, labels, frames(table)))
        with _table(folder / "labels.csv") as table:
            write_csv(table, Label._fields, labels)
        with _table(folder / "lab_results.csv") as table:
            write_csv(table, SPECIMEN_COLUMNS, (_cells(row, SPECIMEN_COLUMNS) for row in self._cases.lab_results()))
        self._papillae.write(folder)
        summary = self._summary()
        (folder / "datasheet.md").write_text(self._datasheet(summary), "utf-8")
        return summary

    def _approved(self, ids: Sequence[int]) -> Iterator[tuple[Frame, Revision, list[Shape]]]:
        tracings = self._tracings.select_related("frame__recording", "head").defer("prefill", "frame__vector")
        for start in range(0, len(ids), _FRAMES_AT_ONCE):
            page = list(tracings.filter(pk__in=ids[start : start + _FRAMES_AT_ONCE]).order_by("frame_id"))
            shapes = defaultdict(list)
            links = Revision.shapes.through.objects.filter(revision__in=[tracing.head_id for tracing in page])
            for link in links.select_related("shape").order_by("shape__number"):
                shapes[link.revision_id].append(link.shape)
            for tracing in page:
                assert tracing.head
                yield tracing.frame, tracing.head, shapes[tracing.head.pk]

    def _describe(self, frame: Frame, head: Revision, shapes: list[Shape]) -> tuple[TracedFrame, dict[str, object]]:
        stones = [shape for shape in shapes if shape.label_id in self._stones]
        specimens = self._cases.specimen_of(frame, (shape.specimen_id for shape in stones))
        views = {shape.view for shape in stones}
        cells = self._cases.describe(frame.recording.procedure_id, _only(specimens))
        split = str(cells["split"])
        outlines = [Outline(self._labels[shape.label_id], shape.mask, shape.view) for shape in shapes]
        unknown = [label for pk, label in self._labels.items() if pk not in head.complete_labels]
        traced = TracedFrame(self._cases.stem(frame), frame.height, frame.width, outlines, unknown, split)
        cells |= {
            "file": traced.file,
            "view": _only(views),
            "width": frame.width,
            "height": frame.height,
            "recording": frame.recording_id,
            "time_ms": frame.time_ms,
            "traced_labels": join_names(label.name for label in self._labels.values() if label not in unknown),
            "unknown_labels": join_names(label.name for label in unknown),
            "source_name": frame.recording.source_name,
            **self._papillae.cells.get(frame.pk, {}),
        }
        if spacing := frame.recording.spacing:
            cells |= zip(
                _SPACING_COLUMNS, (*spacing, "detector" if frame.recording.magnified else "patient"), strict=True
            )
        self.frames.append(frame.pk)
        self.digest.update(frame.pixel_hash.encode())
        self._patients[split].add(frame.patient_id)
        self._losses += Losses({_SPECIMENS: len(specimens) > 1})
        self._counts.update([("split", split), ("empty", not shapes), *(("unknown", label) for label in unknown)])
        self._counts.update(("label", outline.label) for outline in outlines)
        self._counts.update(("origin", shape.origin) for shape in shapes)
        return traced, cells

    def _summary(self) -> dict[str, Any]:
        return {
            "format": self._format,
            "frames": len(self.frames),
            "empty_frames": self._counts["empty", True],
            "shapes": sum(self._counts["label", label] for label in self._labels.values()),
            "patients": sum(map(len, self._patients.values())),
            "splits": {
                split: {"patients": len(self._patients[split]), "frames": self._counts["split", split]}
                for split in Patient.Split.values
            },
            "unconfirmed_frames": self._study.tracings.approved().filter(frame__recording__confirmed_at=None).count(),
            "losses": [{"what": what, "frames": frames} for what, frames in self._losses.items()],
        }

    def _datasheet(self, summary: dict[str, Any]) -> str:
        counts = self._counts
        context = {
            **summary,
            "study": self._study,
            "writer": WRITERS[self._format],
            "source_names": self._source_names,
            "has_papillae": bool(self._papillae.columns),
            "labels": [(label, counts["label", label], counts["unknown", label]) for label in self._labels.values()],
            "origins": [(name, counts["origin", name]) for name in Shape.Origin.values if counts["origin", name]],
            "unusable": self._study.tracings.approved().filter(head__outcome="unusable").count(),
        }
        return render_to_string("exports/datasheet.md", context)


def _only(values: set[Any]) -> Any:
    return next(iter(values)) if len(values) == 1 else None


def _table(path: Path) -> TextIO:
    return path.open("w", newline="", encoding="utf-8")


def _cells(row: Mapping[str, object], columns: Sequence[str]) -> list[Any]:
    return [row.get(column) for column in columns]
