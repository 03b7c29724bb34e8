"""Label Studio's JSON export: polygons, ellipses and brush strokes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.formats import geometry
from mlcore.formats.documents import Json
from mlcore.formats.sheets import Mark, Sheet, Source, named, refusing, stated_size
from mlcore.formats.tree import Tree

_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]+$)")
_GEOMETRY = ("points", "rle", "x")


def find(tree: Tree) -> Iterator[Source]:
    for name, document in tree.json():
        if document.keys & {"annotations", "completions"} and document.keys & {"data", "id", "file_upload"}:
            yield Source("Label Studio JSON", name, partial(_read, name, document), has_many=document.is_list)
        elif {"annotation_id", "annotator"} <= document.keys:
            yield Source(
                "Label Studio JSON", name, refusing("This is Label Studio's JSON-MIN. Export as JSON instead.")
            )


def _read(name: str, document: Json) -> Iterator[Sheet]:
    for task in document.items("item" if document.is_list else ""):
        picture, *aliases = _pictures(task) or [f"task {task.get('id')}" if document.is_list else name]
        done = [one for one in task.get("annotations", task.get("completions", [])) if not one.get("was_cancelled")]
        if not done:
            yield Sheet(picture, fault="Nobody submitted it: skipped tasks, drafts and predictions are not tracings.")
            continue
        chosen = max(reversed(done), key=lambda one: (bool(one.get("ground_truth")), str(one.get("updated_at") or "")))
        notes = []
        if len(done) > 1:
            which = "ground truth" if chosen.get("ground_truth") else "latest"
            notes.append(f"Of its {len(done)} annotations, only the {which} was taken.")
        notes += [f"Its {kind} are not tracings." for kind in ("predictions", "drafts") if task.get(kind)]
        regions = defaultdict(list)
        for position, result in enumerate(chosen["result"]):
            if "value" in result:
                # A shape and its label may be two results with one id.
                regions[result.get("id", position)].append(result)
            else:
                notes.append("A relation is not a shape.")
        marks, sizes = [], set()
        for results in regions.values():
            value = {key: item for result in results for key, item in result["value"].items()}
            if not any(key in value for key in _GEOMETRY):
                notes.append(f"An answer of the type '{named(results[0].get('type'))}' is not a shape.")
                continue
            sizes.add(stated_size(results[0].get("original_height"), results[0].get("original_width")))
            labels = [label for key in value if key.endswith("labels") for label in value[key]]
            marks += [Mark(named(label), partial(_draw, value)) for label in dict.fromkeys(labels or [""])]
        sizes.discard(None)
        fault = "Its shapes state different picture sizes." if len(sizes) > 1 else ""
        size = next(iter(sizes), None)
        yield Sheet(picture, marks, size, aliases=tuple(aliases), notes=tuple(notes), fault=fault)


def _pictures(task: Any) -> list[str]:
    """Every name that the task's picture may have had before it was uploaded."""
    data = task.get("data") or {}
    stated = [data["image"]] if "image" in data else list(data.values())
    names = []
    for address in [*stated, task.get("file_upload")]:
        if isinstance(address, str) and address and not address.startswith("data:"):
            parts = urlsplit(address)
            # Files on the server's own disk are addressed as /data/local-files/?d=path.
            path = parse_qs(parts.query).get("d", [unquote(parts.path)])[0]
            names += [path, _UPLOAD_PREFIX.sub("", path)]
    return list(dict.fromkeys(filter(None, names)))


def _draw(value: Any, height: int, width: int) -> str:
    if "rle" in value:
        return masks.encode(_brush(bytes(list(value["rle"])), height * width).reshape(height, width))
    # Percent of the picture as it is stored, even if the annotator turned it on screen.
    scale = np.array([width, height]) / 100
    if "points" in value:
        if value.get("closed") is False:
            raise Refusal("it was never closed")
        return geometry.fill([geometry.points(value["points"]) * scale], height, width)
    if "radiusX" in value:
        (x, y), (across, down) = scale * (value["x"], value["y"]), scale * (value["radiusX"], value["radiusY"])
        return geometry.fill([geometry.ellipse(x, y, across, down, value.get("rotation", 0))], height, width)
    raise Refusal(f"it is {'a box' if 'height' in value else 'a key point'}, not an outline")


def _brush(data: bytes, pixels: int) -> masks.Mask:
    """Unpack run-length coded RGBA. A stroke's edge is soft, so the mask is where it is more than half opaque."""
    bits, position = f"{int.from_bytes(data):0{8 * len(data)}b}", 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        return int(bits[position - count : position], 2)

    total = take(32)
    if total != 4 * pixels:
        raise Refusal(f"its brush mask has {total // 4:,} pixels, but the picture has {pixels:,}")
    word = take(5) + 1
    widths = [take(4) + 1 for _ in range(4)]
    mask, filled = np.zeros(pixels, bool), 0
    while filled < total:
        repeats = take(1)
        end = filled + take(widths[take(2)]) + 1
        # Alpha is the last of each four values, so the pixels whose alpha lies in this block are these.
        covered = range(filled // 4, min(end, total) // 4)
        if repeats:
            if take(word) > 127:
                mask[covered.start : covered.stop] = True
        else:
            for pixel in covered:
                start = position + (4 * pixel + 3 - filled) * word
                mask[pixel] = int(bits[start : start + word], 2) > 127
            position += (end - filled) * word
        filled = end
    if filled != total or position > len(bits):
        raise Refusal("its brush mask is damaged")
    return mask
