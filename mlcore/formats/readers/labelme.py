"""LabelMe's JSON, one file for each picture."""

import base64
import io
import math
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.formats import geometry, pixels
from mlcore.formats.documents import Json
from mlcore.formats.limits import MOST_WHOLE_FILE_BYTES, check_bytes
from mlcore.formats.sheets import ANY_LABEL, Mark, Sheet, Source, named, stated_size
from mlcore.formats.tree import PICTURE_SUFFIXES, Tree

_KINDS = {"rectangle": "a box", "linestrip": "a line", "points": "a set of points"}


def find(tree: Tree) -> Iterator[Source]:
    for name, document in tree.json():
        if document.is_list or not {"shapes", "imagePath"} <= document.keys:
            continue
        # `imagePath` goes stale when files are renamed, so a picture with the file's own stem comes first.
        path = PurePosixPath(name)
        beside = tree.inside(path.parent)
        twins = (beside.get(path.stem.lower() + suffix) for suffix in sorted(PICTURE_SUFFIXES))
        picture, embedded = next(filter(None, twins), None), {}
        if not picture and (stated := _stated_picture(document)):
            picture = beside.get(stated.name.lower()) if len(stated.parts) == 1 else None
        if not picture and _holds_picture(document) and not tree.stems[path.stem.lower()]:
            picture = f"{path.parent / path.stem}.png"
            embedded[picture] = partial(_picture_bytes, document)
        yield Source("LabelMe JSON", name, partial(_read, document, picture, name), embedded=embedded)


def _stated_picture(document: Json) -> PureWindowsPath | None:
    stated = PureWindowsPath(str(next(document.items("imagePath"))))
    return stated if stated.suffix.lower() in PICTURE_SUFFIXES else None


def _holds_picture(document: Json) -> bool:
    return document.path.stat().st_size <= MOST_WHOLE_FILE_BYTES and bool(next(document.items("imageData"), None))


def _picture_bytes(document: Json) -> bytes:
    try:
        return base64.b64decode(next(document.items("imageData")))
    except (TypeError, ValueError):
        return b""  # refused by name, like any other broken picture


def _read(document: Json, picture: str | None, name: str) -> Iterator[Sheet]:
    check_bytes(document.path.stat().st_size, MOST_WHOLE_FILE_BYTES)
    content = document.whole()
    groups: dict[object, tuple[str, int, list[Any]]] = {}
    for layer, shape in enumerate(content["shapes"]):
        label, group = named(shape.get("label")), shape.get("group_id")
        # Shapes with one label and one group are parts of one object.
        key = layer if group is None else (label, str(group))
        groups.setdefault(key, (label, layer, []))[2].append(shape)
    marks = [
        Mark(ANY_LABEL, geometry.not_an_outline("a region to ignore"))
        if label == "__ignore__"
        else Mark(label, partial(_draw_parts, parts), layer)
        for label, layer, parts in groups.values()
    ]
    stated = _stated_picture(document)
    notes = tuple(
        f"The flag '{named(flag)}' is not a shape." for flag, on in (content.get("flags") or {}).items() if on
    )
    size = stated_size(content.get("imageHeight"), content.get("imageWidth"))
    yield Sheet(picture or name, marks, size, aliases=(stated.as_posix(),) if stated else (), notes=notes)


def _draw_parts(parts: list[Any], height: int, width: int) -> str:
    return masks.union([_draw(part, height, width) for part in parts], height, width)


def _draw(shape: Any, height: int, width: int) -> str:
    kind, points = shape.get("shape_type") or "polygon", geometry.points(shape["points"])
    if kind == "mask":
        patch = np.asarray(pixels.open_mask(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L")) > 0
        return geometry.paste(patch, int(points[0, 0]), int(points[0, 1]), height, width)
    # Pillow also fills the pixels that the outline touches, and LabelMe's own masks are drawn with it.
    canvas = Image.new("1", (width, height))
    if kind == "polygon":
        geometry.check_polygon(points, height, width)
        ImageDraw.Draw(canvas).polygon(points.ravel().tolist(), outline=1, fill=1)
    elif kind == "circle":
        (x, y), radius = points[0], math.dist(*points)
        geometry.check_polygon(geometry.ellipse(x, y, radius, radius), height, width)
        ImageDraw.Draw(canvas).ellipse([x - radius, y - radius, x + radius, y + radius], outline=1, fill=1)
    else:
        raise Refusal(f"it is {_KINDS.get(kind, f'a {named(kind)}')}, not an outline")
    return masks.encode(np.asarray(canvas, np.uint8) > 0)
