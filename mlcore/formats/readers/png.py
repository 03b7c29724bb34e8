"""Masks as pictures: binary, index, palette or colour, in a folder of their own or beside what they outline."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.formats import geometry, pixels
from mlcore.formats.documents import Json
from mlcore.formats.legends import LEGENDS, Legend, is_background, read_legend
from mlcore.formats.limits import MOST_SHAPES, MOST_VALUES, MOST_WHOLE_FILE_BYTES, check_bytes
from mlcore.formats.sheets import ANY_LABEL, UNNAMED, Mark, Sheet, Source
from mlcore.formats.tree import PICTURE_SUFFIXES, Tree

FORMAT = "mask picture"

_WORD = r"(?:masks?|labels|annotations|gt|ground[ _-]?truth|segmentationclass)"
_MASK_FOLDER = re.compile(rf"(?:(.*)[ _-])?{_WORD}|masks?[ _-](.*)", re.I)
_MASK_ENDING = re.compile(r"(.+?)[ _.-](?:mask|label|seg|segmentation|gt)", re.I)
_GREY = 0x010101
_SOFT_EDGE_LEVELS = 16


def find(tree: Tree) -> Iterator[Source]:
    legend = cache(lambda name: read_legend(tree.files[name]) if name else Legend())
    found = list(_masks(tree))
    masks_by_stem = Counter(path.stem.lower() for path, _, _ in found)
    for path, folder, stem in found:
        name, own_stem = str(path), path.stem.lower()
        pictures = [
            "/".join("images" if part == folder else part for part in one.parts)
            for one in (path.with_name(stem + path.suffix), path)
        ]
        # One picture with a mask in each of several folders: masks/stone/, masks/plaque/.
        is_one_of_many = masks_by_stem[own_stem] > 1 and tree.stems[own_stem] == masks_by_stem[own_stem] + 1
        word = _MASK_FOLDER.fullmatch(path.parent.name)
        kind = ((word and (word[1] or word[2])) or path.parent.name) if is_one_of_many else ""
        table = tree.nearest(name, f"{own_stem}_names.txt", *LEGENDS)
        details = tree.inside(path.parent.parent / "shapes").get(f"{own_stem}.json")
        read = partial(_read, tree.files[name], pictures, partial(legend, table), tree.files.get(details or ""), kind)
        yield Source(FORMAT, name, read, tuple(filter(None, [table, details])))


def _masks(tree: Tree) -> Iterator[tuple[PurePosixPath, str | None, str]]:
    """Each mask, the folder that says it is one, and its picture's stem."""
    for path in map(PurePosixPath, tree.names()):
        if path.suffix.lower() not in PICTURE_SUFFIXES:
            continue
        # The nearest folder decides, so that "annotations/images" holds pictures.
        telling = [part for part in tree.folders(str(path)) if _MASK_FOLDER.fullmatch(part) or part.lower() == "images"]
        folder = telling[-1] if telling and telling[-1].lower() != "images" else None
        ending = _MASK_ENDING.fullmatch(path.stem)
        if not folder and not ending:
            continue
        is_sure = (folder in path.parts and str(folder).lower() in ("mask", "masks")) or (
            ending and tree.stems[ending[1].lower()]
        )
        if is_sure or pixels.could_be_mask(tree.files[str(path)]):
            yield path, folder, ending[1] if ending else path.stem


def _read(
    path: Path, pictures: list[str], read_table: Callable[[], Legend], details: Path | None, kind: str
) -> Iterator[Sheet]:
    legend = read_table()
    labels = [entry.name for entry in legend.entries if not is_background(entry.name)]
    values, is_colour = _values(pixels.open_mask(path), legend)
    present = pixels.present(values)
    if len(present) > MOST_VALUES:
        raise Refusal(f"It has {len(present):,} colours, so it is a photograph or was blurred. Save masks as PNG.")
    known = legend.values
    if is_colour:
        known = {value * _GREY: name for value, name in known.items()} | legend.colours
    elif legend.is_plain_list and not is_background(known[0]):
        if len(labels) > 1:
            raise Refusal("The list of labels must start with 'background', to show which name goes with each value.")
        known = {1: labels[0]}
    is_binary = set(present) <= {0, 0xFFFFFF if is_colour else 255} or set(present) <= {0, 1}
    marks = []
    for value in present:
        if kind and is_binary:
            label = UNNAMED + kind if value else "background"
        elif value in known or not value:
            label = known.get(value, "background")
        elif is_binary and len(labels) == 1:
            label = labels[0]
        elif value == 255 and not is_colour and not is_binary and (known or min(filter(None, present)) < 32):
            marks.append(Mark(ANY_LABEL, geometry.not_an_outline("a region to ignore (value 255)")))
            continue
        else:
            label = UNNAMED + (f"colour {value:06x}" if is_colour else str(value))
        if not is_background(label):
            marks.append(Mark(label, pixels.where(values, value)))
    if details and not is_colour:
        marks = _separate_shapes(details, values, known) or marks
    traced = frozenset([UNNAMED + kind]) if kind and is_binary else None
    yield Sheet(pictures[0], marks, values.shape[:2], traced, aliases=(pictures[1],))


def _values(image: Image.Image, legend: Legend) -> tuple[pixels.Values, bool]:
    """A number for each pixel, and whether the numbers are colours."""
    if image.mode == "P" and _indices_are_labels(image, legend):
        return np.asarray(image), False
    if image.mode.startswith("I") or image.mode == "F":
        numbers = np.asarray(image)
        if not ((numbers >= 0) & (numbers <= 0xFFFF) & (numbers == numbers.round())).all():
            raise Refusal("Its values are not whole numbers from 0 to 65,535.")
        return np.where(numbers == 0xFFFF, 255, numbers).astype(np.uint16), False
    if image.format == "JPEG":
        if np.ptp(np.asarray(image.convert("RGB")), axis=2).max() > 64:
            raise Refusal("JPEG has blurred its colours, so they no longer name labels. Save masks as PNG.")
        return _sharpened(np.asarray(image.convert("L"))), False
    if image.mode in ("1", "L") and (legend.values or not legend.colours):
        grey = np.asarray(image.convert("L"))
    else:
        colours = pixels.colours(image)
        if legend.colours or any(colour != (colour & 0xFF) * _GREY for colour in pixels.present(colours)):
            return colours, True
        grey = colours.astype(np.uint8)
    has_soft_edges = not legend.values and grey.max() == 255 and len(pixels.present(grey)) > _SOFT_EDGE_LEVELS
    return _sharpened(grey) if has_soft_edges else grey, False


def _indices_are_labels(image: Image.Image, legend: Legend) -> bool:
    """They are, unless a table names colours or an image editor has put plain black and white in a palette."""
    shown = set(pixels.present(pixels.colours(image)))
    if legend.colours and shown <= {0, *legend.colours} and shown != {0}:
        return False
    if legend.values or legend.colours:
        return bool(legend.values)
    return shown not in ({0, 0xFFFFFF}, {0xFFFFFF}) and (shown != {0} or len(pixels.present(np.asarray(image))) > 1)


def _sharpened(grey: pixels.Values) -> pixels.Values:
    """A binary mask that JPEG or resizing has blurred. Only its edges may be grey."""
    middling = (grey > 40) & (grey < 215)
    for _ in range(2):
        middling = middling[2:, 1:-1] & middling[:-2, 1:-1] & middling[1:-1, 2:] & middling[1:-1, :-2]
    if middling.any() or 0 < grey.max() < 128:
        raise Refusal("Its grey levels are blurred, so they no longer name labels. Save masks as PNG.")
    return (grey > 127) * np.uint8(255)


def _separate_shapes(path: Path, values: pixels.Values, names: dict[int, str]) -> list[Mark] | None:
    """The shapes that an export flattened into this mask, unless the mask has been edited since."""
    check_bytes(path.stat().st_size, MOST_WHOLE_FILE_BYTES)
    height, width = values.shape
    painted, marks = np.zeros((height, width), np.uint8), []
    for shape in Json.scan(path).whole()[: MOST_SHAPES + 1]:
        if shape["size"] != [height, width]:
            return None
        masks.check(shape["counts"], height, width)
        painted[masks.decode(shape["counts"], height, width)] = shape["index"]
        label = names.get(shape["index"], f"{UNNAMED}{shape['index']}")
        marks.append(Mark(label, geometry.ready(shape["counts"]), view=str(shape["view"])))
    return marks if np.array_equal(painted, values) else None
