"""A row of measurements for each shape."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mlcore import masks
from mlcore.formats.writing import Label, Losses, TracedFrame
from mlcore.tables import write_csv

TITLE = "CSV tables"
LAYOUT = (
    "`shapes.csv` has a row for each shape, with its area and its box in pixels; `right` and `bottom` are just outside "
    "it. A frame with nothing on it is only in `frames.csv`."
)
WITH_PICTURES = False

_HEADER = ("file", "shape", "label", "index", "view", "area", "left", "top", "right", "bottom")
_OUTLINES = "A table holds each shape's area and box, but not its outline or its picture."


def write(folder: Path, labels: Sequence[Label], frames: Iterable[TracedFrame]) -> Losses:
    losses = Losses()

    def rows() -> Iterator[Sequence[object]]:
        for frame in frames:
            losses.update([_OUTLINES] if frame.shapes else [])
            for number, (label, counts, view) in enumerate(frame.shapes, 1):
                mask = counts, frame.height, frame.width
                yield frame.file, number, label.name, label.index, view, masks.area(*mask), *masks.bounds(*mask)

    with (folder / "shapes.csv").open("w", newline="", encoding="utf-8") as file:
        write_csv(file, _HEADER, rows())
    return losses
