"""COCO, with every shape as exact run lengths."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from mlcore import masks
from mlcore.formats.readers.coco import UNKNOWN_KEY
from mlcore.formats.writing import Label, Losses, TracedFrame

TITLE = "COCO"
LAYOUT = (
    "`annotations.json` has every shape as compressed run lengths. A category's id is its label's index, and "
    f"`file_name` is a name in `images/`. An image's `{UNKNOWN_KEY}` are the labels that are unknown on it."
)
WITH_PICTURES = True


def write(folder: Path, labels: Sequence[Label], frames: Iterable[TracedFrame]) -> Losses:
    categories = [{"id": label.index, "name": label.name, "supercategory": ""} for label in labels]
    shape_ids = count(1)
    with (folder / "annotations.json").open("w") as file, tempfile.TemporaryFile("w+", dir=folder) as annotations:
        file.write(f'{{"info": {{}}, "licenses": [], "categories": {json.dumps(categories)}, "images": [')
        for image_id, frame in enumerate(frames, 1):
            size = frame.height, frame.width
            image = {"id": image_id, "file_name": frame.file, "height": frame.height, "width": frame.width}
            image |= {"split": frame.split, UNKNOWN_KEY: [label.index for label in frame.unknown]}
            file.write("," * (image_id > 1) + "\n" + json.dumps(image))
            for shape in frame.shapes:
                left, top, right, bottom = masks.bounds(shape.mask, *size)
                annotation = {
                    "id": (shape_id := next(shape_ids)),
                    "image_id": image_id,
                    "category_id": shape.label.index,
                    "segmentation": {"size": size, "counts": shape.mask},
                    "area": masks.area(shape.mask, *size),
                    "bbox": [left, top, right - left, bottom - top],
                    "iscrowd": 0,
                    "attributes": {"view": shape.view},
                }
                annotations.write("," * (shape_id > 1) + "\n" + json.dumps(annotation))
        file.write('\n], "annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        file.write("\n]}\n")
    return Losses()
