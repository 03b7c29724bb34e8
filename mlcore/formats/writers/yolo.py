"""YOLO segmentation, with polygons that follow the pixels' edges exactly."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import yaml

from mlcore import masks
from mlcore.formats import geometry
from mlcore.formats.writing import Label, Losses, TracedFrame

TITLE = "YOLO"
LAYOUT = (
    "`labels/` has a text file for each picture, with a polygon on each line; an empty file means nothing is there. "
    "A class is its label's index less one. `data.yaml` names the classes and the list of pictures for each split."
)
WITH_PICTURES = True

_LISTS = {"train": "train", "validation": "val", "test": "test"}
_HOLES = "A YOLO polygon cannot have holes, so they were filled."
_PARTS = "A shape in several pieces became one polygon for each piece."
_VIEWS = "Shapes with different views on one frame lost them."
_UNKNOWN = "YOLO takes a label that was not fully traced for absent; frames.csv lists it as unknown."


def write(folder: Path, labels: Sequence[Label], frames: Iterable[TracedFrame]) -> Losses:
    losses = Losses()
    # Classes must run from 0 without a gap.
    names = {index: f"unused {index}" for index in range(max((label.index for label in labels), default=0))}
    names |= {label.index - 1: label.name for label in labels}
    settings = {**{key: f"{key}.txt" for key in _LISTS.values()}, "names": names}
    (folder / "data.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    (folder / "labels").mkdir()
    with ExitStack() as stack:
        lists = {
            split: stack.enter_context((folder / f"{key}.txt").open("w", encoding="utf-8"))
            for split, key in _LISTS.items()
        }
        for frame in frames:
            size, lines, lost = (frame.height, frame.width), [], set()
            for shape in frame.shapes:
                polygons = _polygons(shape.mask, *size)
                if len(polygons) > 1:
                    lost.add(_PARTS)
                if sum(map(_area, polygons)) > masks.area(shape.mask, *size):
                    lost.add(_HOLES)
                for polygon in polygons:
                    fractions = (polygon / size[::-1]).ravel().tolist()
                    lines.append(f"{shape.label.index - 1}{' %.6f' * len(fractions) % tuple(fractions)}\n")
            (folder / "labels" / f"{frame.stem}.txt").write_text("".join(lines))
            lists[frame.split].write(f"./images/{frame.file}\n")
            losses += Losses(lost)
            losses += Losses({_UNKNOWN: bool(frame.unknown), _VIEWS: len({one.view for one in frame.shapes}) > 1})
    return losses


def _polygons(counts: str, height: int, width: int) -> list[geometry.Points]:
    left, top, right, bottom = masks.bounds(counts, height, width)
    inside = masks.decode(counts, height, width)[top:bottom, left:right].view(np.uint8)
    # OpenCV's contours join pixel centres. At twice the size, each centre rounds to a corner of the true pixel.
    doubled = inside.repeat(2, axis=0).repeat(2, axis=1)
    polygons = []
    for contour in cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        corners = (contour[:, 0] + 1) // 2 + np.array([left, top], np.float64)
        polygons.append(corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)])
    return polygons


def _area(polygon: geometry.Points) -> float:
    return cv2.contourArea(polygon.astype(np.int32))
