"""CVAT's XML 1.1, for images and for video. Its `meta` part holds people's names and addresses, and is not read."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from mlcore.errors import Refusal
from mlcore.formats import geometry
from mlcore.formats.documents import Groups, xml_children
from mlcore.formats.sheets import Mark, Sheet, Source, named, refusing, stated_size
from mlcore.formats.tree import Tree

TRACED_TAG = "fully traced"
"""A tag with one checkbox for each label, which is how an export says what is unknown on a picture."""

_NOT_REACHED = "It has no shapes, and CVAT also lists the pictures that nobody has reached yet."
_KINDS = {"box": "a box", "polyline": "a line", "points": "a set of points", "skeleton": "a skeleton"}


def find(tree: Tree) -> Iterator[Source]:
    for name in tree.names():
        if not tree.opens_with(name, b"<"):
            continue
        try:
            if any(_is_cvat(child) for child in xml_children(tree.files[name])):
                yield Source("CVAT XML", name, partial(_read, tree.files[name]), has_many=True)
        except Refusal as refusal:
            if name.lower().endswith(".xml"):
                yield Source("XML", name, refusing(str(refusal)))


def _is_cvat(element: Element) -> bool:
    return (element.tag == "image" and "name" in element.attrib) or (
        element.tag == "track" and "label" in element.attrib
    )


def _read(path: Path) -> Iterator[Sheet]:
    size, has_tracks = None, False
    for element in xml_children(path):
        has_tracks |= element.tag == "track"
        if element.tag == "image":
            yield _sheet(element)
        elif element.tag == "meta":
            size = stated_size(*(element.findtext(f".//original_size/{side}") for side in ("height", "width")))
    if has_tracks:
        with Groups.of(_tracked(path)) as groups:
            for picture in groups.keys():  # noqa: SIM118
                yield Sheet(picture, [_mark(*record) for record in groups.records(picture)], size)


def _sheet(image: Element) -> Sheet:
    marks, notes, traced = [], [], None
    for element in image:
        if element.tag != "tag":
            marks.append(_mark(element.tag, {**_attributes(element), **element.attrib}))
        elif element.get("label") == TRACED_TAG:
            traced = frozenset(named(label) for label, value in _attributes(element).items() if value == "true")
        else:
            notes.append(f"The tag '{named(element.get('label'))}' is not a shape.")
    size = stated_size(image.get("height"), image.get("width"))
    doubt = "" if marks or traced is not None else _NOT_REACHED
    return Sheet(image.attrib["name"], marks, size, traced, notes=tuple(notes), doubt=doubt)


def _tracked(path: Path) -> Iterator[tuple[str, Any]]:
    """A video's shapes, under the names that CVAT gives the frames that it saves."""
    for track in xml_children(path):
        for element in track if track.tag == "track" else ():
            if element.get("outside") != "1":
                fields = {**element.attrib, "label": track.get("label")}
                yield f"frame_{int(element.attrib['frame']):06}", (element.tag, fields)


def _attributes(element: Element) -> dict[str, str]:
    return {child.get("name", ""): (child.text or "").strip() for child in element.iterfind("attribute")}


def _mark(kind: str, fields: Mapping[str, str]) -> Mark:
    layer = int(fields.get("z_order") or 0)
    return Mark(named(fields.get("label")), partial(_draw, kind, fields), layer, fields.get("view", ""))


def _draw(kind: str, fields: Mapping[str, str], height: int, width: int) -> str:
    if kind == "polygon":
        pairs = [pair.split(",") for pair in fields["points"].split(";") if pair.strip()]
        if any(len(pair) != 2 for pair in pairs):
            raise Refusal("its points are not x,y pairs with decimal points")
        return geometry.fill([geometry.points(pairs)], height, width)
    if kind == "ellipse":
        x, y, across, down = (float(fields[key]) for key in ("cx", "cy", "rx", "ry"))
        return geometry.fill([geometry.ellipse(x, y, across, down, float(fields.get("rotation", 0)))], height, width)
    if kind == "mask":
        left, top, columns, rows = (int(float(fields[key])) for key in ("left", "top", "width", "height"))
        if not (0 < columns <= 2 * width and 0 < rows <= 2 * height):
            raise Refusal("its box does not fit the picture")
        patch = geometry.alternating(fields["rle"].split(","), rows * columns).reshape(rows, columns)
        return geometry.paste(patch, left, top, height, width)
    raise Refusal(f"it is {_KINDS.get(kind, f'a {kind}')}, not an outline")
