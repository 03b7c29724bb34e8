"""A PNG of label indices for each frame: the layout that an import reads."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2

from mlcore import masks
from mlcore.formats.writing import Label, Losses, TracedFrame

TITLE = "PNG masks"
LAYOUT = (
    "`masks/` has a grey PNG for each picture. A pixel's value is its label's index, and 0 is background. Where one "
    "value for each pixel cannot hold a frame's shapes, `shapes/` also has them one by one, as COCO run lengths."
)
WITH_PICTURES = True

_OVERLAPS = "Where shapes overlap, the PNG shows only the label with the highest order; shapes/ keeps them whole."
_MERGED = "Shapes with one label share a value in the PNG; shapes/ keeps them apart."
_UNKNOWN = "A label that was not fully traced looks like background in the PNG; frames.csv lists it as unknown."


def write(folder: Path, labels: Sequence[Label], frames: Iterable[TracedFrame]) -> Losses:
    losses = Losses()
    (folder / "masks").mkdir()
    for frame in frames:
        size = frame.height, frame.width
        shapes = sorted(frame.shapes, key=lambda shape: (shape.label.order, shape.label.index))
        layers = ((one.label.order, one.label.index, masks.decode(one.mask, *size)) for one in shapes)
        indices = masks.flatten(layers, *size)
        (folder / "masks" / frame.file).write_bytes(cv2.imencode(".png", indices)[1].tobytes())
        overlaps = sum(masks.area(shape.mask, *size) for shape in shapes) > cv2.countNonZero(indices)
        merged = len({shape.label for shape in shapes}) < len(shapes)
        losses += Losses({_OVERLAPS: overlaps, _MERGED: merged, _UNKNOWN: bool(frame.unknown)})
        if overlaps or merged or len({shape.view for shape in shapes}) > 1:
            whole = [{"index": one.label.index, "size": size, "counts": one.mask, "view": one.view} for one in shapes]
            (folder / "shapes").mkdir(exist_ok=True)
            (folder / "shapes" / f"{frame.stem}.json").write_text(json.dumps(whole))
    return losses
