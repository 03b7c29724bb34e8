"""CVAT for images 1.1, with every shape as a mask."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from mlcore import masks
from mlcore.formats.readers.cvat import TRACED_TAG
from mlcore.formats.writing import Label, Losses, TracedFrame

TITLE = "CVAT"
LAYOUT = (
    f"`annotations.xml` is CVAT for images 1.1, with every shape as a mask. Each image's `{TRACED_TAG}` tag has a "
    "checkbox for each label, and a label that is not ticked is unknown on it."
)
WITH_PICTURES = True

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write(folder: Path, labels: Sequence[Label], frames: Iterable[TracedFrame]) -> Losses:
    with (folder / "annotations.xml").open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n')
        file.write(_text(_meta(labels)))
        for number, frame in enumerate(frames):
            file.write(_text(_image(number, frame, labels)))
        file.write("</annotations>\n")
    return Losses()


def _meta(labels: Sequence[Label]) -> Element:
    meta = Element("meta")
    task = _fields(meta, "task", mode="annotation")
    listed = SubElement(task, "labels")
    for label in labels:
        attributes = SubElement(_fields(listed, "label", name=label.name, color=label.colour, type="any"), "attributes")
        _fields(attributes, "attribute", name="view", mutable="False", input_type="text", default_value="", values="")
    attributes = SubElement(_fields(listed, "label", name=TRACED_TAG, color="#808080", type="tag"), "attributes")
    checkbox = {"mutable": "False", "input_type": "checkbox", "default_value": "false", "values": "false"}
    for label in labels:
        _fields(attributes, "attribute", name=label.name, **checkbox)
    return meta


def _image(number: int, frame: TracedFrame, labels: Sequence[Label]) -> Element:
    image = Element("image", id=str(number), name=frame.file, width=str(frame.width), height=str(frame.height))
    ranks = {label: rank for rank, label in enumerate(sorted(labels, key=lambda label: label.order))}
    for shape in frame.shapes:
        left, top, right, bottom = masks.bounds(shape.mask, frame.height, frame.width)
        inside = masks.decode(shape.mask, frame.height, frame.width)[top:bottom, left:right].ravel()
        changes = np.flatnonzero(np.diff(inside, prepend=False))
        runs = ", ".join(map(str, np.diff(changes, prepend=0, append=inside.size).tolist()))
        box = {"left": left, "top": top, "width": right - left, "height": bottom - top, "z_order": ranks[shape.label]}
        fields = {"label": shape.label.name, "source": "file", "occluded": "0", "rle": runs}
        mask = SubElement(image, "mask", fields | {key: str(value) for key, value in box.items()})
        SubElement(mask, "attribute", name="view").text = shape.view
    tag = SubElement(image, "tag", label=TRACED_TAG, source="file")
    for label in labels:
        SubElement(tag, "attribute", name=label.name).text = "false" if label in frame.unknown else "true"
    return image


def _fields(parent: Element, tag: str, /, **fields: str) -> Element:
    element = SubElement(parent, tag)
    for key, value in fields.items():
        SubElement(element, key).text = value
    return element


def _text(element: Element) -> str:
    indent(element)
    return _NOT_IN_XML.sub("", tostring(element, "unicode")) + "\n"
