"""Reads a batch's annotations onto their frames, where they wait for a person's decision."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace

from annotate.cases.models import Frame
from annotate.imports.annotations.frames import FrameFinder
from annotate.imports.annotations.models import AnnotationSet, LeftOut, StagedSheet
from annotate.tracing.models import Shape
from mlcore.errors import Refusal
from mlcore.formats.readers import object_maps
from mlcore.formats.sheets import ANY_LABEL, Sheet, Source, draw, named, shown
from mlcore.formats.writing import split_names
from mlcore.media.stills import TURNED_TAG

Progress = Callable[[int, int, str], None]
MOST_NAMES = 300
_ROWS_AT_ONCE = 200
_TURNED = "EXIF turns or mirrors its picture, and the tracing may have been made without that."


class Stager:
    def __init__(
        self, annotations: AnnotationSet, finder: FrameFinder, columns: Mapping[int, Mapping[str, str]]
    ) -> None:
        """`columns` has the frames.csv row of each frame that has one."""
        self._annotations, self._finder, self._columns = annotations, finder, columns
        self._sheets: list[StagedSheet] = []
        self._left_out: list[LeftOut] = []
        self._groups: dict[str, int] = {}
        self.shapes = Counter[str]()
        """For each name that was met."""
        self.drawn: dict[int, set[str]] = defaultdict(set)
        self.failures: dict[str, str] = {}
        """Of all that is left out, the files that are broken and the tracings that do not fit their pictures."""

    def stage(self, sources: list[Source], progress: Progress) -> None:
        for done, source in enumerate(sources):
            before = self.shapes.copy()
            try:
                for sheet in source.sheets():
                    progress(done, len(sources), "Reading annotations")
                    self._add(source, sheet)
            except Refusal as refusal:
                if source.name in self._groups:  # an export that breaks halfway gives nothing
                    self._save()
                    self._annotations.sheets.filter(group=self._groups[source.name]).delete()
                    self.shapes = before
                self.failures[named(source.name)] = named(refusal)
                self._report(source.name, [str(refusal)])
        self._save()

    def _add(self, source: Source, sheet: Sheet) -> None:
        file, frame = source.name, None
        if sheet.slice and sheet.slice[1] > 1:
            file += f": slice {sheet.slice[0] + 1}"
        elif source.has_many:
            file += f": {sheet.picture}"
        try:
            if sheet.fault:
                raise Refusal(sheet.fault)
            frame, closeness = self._finder.find(sheet, source.name)
            shapes, omissions = draw(sheet, frame.height, frame.width)
            row = self._columns.get(frame.pk, {})
            traced = sheet.traced
            if traced is None and "traced labels" in row:
                traced = split_names(row["traced labels"])
            names = {one.label for one in shapes} | {one.label for one in omissions} | (traced or set())
            if len(names | self.shapes.keys()) > MOST_NAMES:
                raise Refusal(f"An import may have at most {MOST_NAMES} label names.")
        except Refusal as refusal:
            if frame:
                self.failures[named(file)] = named(refusal)
            self._report(file, [str(refusal)], frame)
            return
        group = self._groups.setdefault(source.name if source.has_many else source.format, len(self._groups))
        self.shapes.update(shape.label for shape in shapes)
        self.shapes.update(dict.fromkeys(sorted(names - {ANY_LABEL}), 0))
        self.drawn[group].update(shape.label for shape in shapes)
        causes = [f"A shape ({shown(one.label)}) was left out: {one.cause}." for one in omissions]
        self._report(file, [*causes, *sheet.notes], frame)
        viewed = [one if one.view in Shape.View.values else replace(one, view=row.get("view", "")) for one in shapes]
        self._sheets.append(
            StagedSheet(
                annotations=self._annotations,
                frame_id=frame.pk,
                file=named(file),
                group=group,
                closeness=closeness,
                shapes=[asdict(shape) for shape in viewed],
                omissions=sorted({omission.label for omission in omissions}),
                traced=None if traced is None else sorted(traced),
                can_flip=source.format == object_maps.FORMAT,
                doubt=sheet.doubt or (_TURNED if shapes and TURNED_TAG in frame.recording.tags else ""),
            )
        )

    def _report(self, file: str, causes: Iterable[str], frame: Frame | None = None) -> None:
        self._left_out += left_out(self._annotations, file, causes, frame)
        if len(self._sheets) + len(self._left_out) >= _ROWS_AT_ONCE:
            self._save()

    def _save(self) -> None:
        StagedSheet.objects.bulk_create(self._sheets)
        LeftOut.objects.bulk_create(self._left_out)
        self._sheets, self._left_out = [], []


def left_out(annotations: AnnotationSet, file: str, causes: Iterable[str], frame: Frame | None) -> list[LeftOut]:
    return [
        LeftOut(
            annotations=annotations,
            frame_id=frame.pk if frame else None,
            file=named(file),
            cause=named(cause) + (f" ({times} times)" if times > 1 else ""),
        )
        for cause, times in Counter(causes).items()
    ]
