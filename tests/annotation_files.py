"""Writes small annotation files as other programs do, and reads them as an import does."""

import json
import struct
from itertools import groupby
from pathlib import Path

import numpy as np

from mlcore import masks
from mlcore.formats.reading import find
from mlcore.formats.sheets import draw


def files_in(root):
    return {path.relative_to(root).as_posix(): path for path in root.rglob("*") if path.is_file()}


def sheets_in(root):
    files = files_in(root) if root.is_dir() else {root.name: root}
    return [sheet for source in find(files).sources for sheet in source.sheets()]


def drawn(sheet, size=None):
    """[(label, mask)] and [(label, cause)]."""
    size = size or sheet.size
    shapes, omissions = draw(sheet, *size)
    return [(one.label, masks.decode(one.mask, *size)) for one in shapes], [(one.label, one.cause) for one in omissions]


def areas(sheet, size=None):
    return [(label, int(mask.sum())) for label, mask in drawn(sheet, size)[0]]


def put(root, name, content):
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if hasattr(content, "save"):
        content.save(path)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def coco(pictures, names=("stone",)):
    """From {file name: ((height, width), [(label, segmentation)])}."""
    listed = list(enumerate(pictures.items()))
    return {
        "categories": [{"id": 10 * number, "name": name} for number, name in enumerate(names)],
        "images": [
            {"id": n, "file_name": name, "height": size[0], "width": size[1]} for n, (name, (size, _)) in listed
        ],
        "annotations": [
            {"image_id": n, "category_id": 10 * names.index(label), "segmentation": segmentation, "iscrowd": 0}
            for n, (_, (_, shapes)) in listed
            for label, segmentation in shapes
        ],
    }


def square(left, top, side):
    return [[left, top, left + side, top, left + side, top + side, left, top + side]]


def object_map(volume, names, *, version=20050829, order=">"):
    """From (slices, height, width) in stored order, which is bottom row first."""
    depth, height, width = volume.shape
    data = struct.pack(order + "5i", version, width, height, depth, len(names))
    data += struct.pack(order + "i", 1) if version == 20050829 else b""
    data += b"".join((name.encode() + b"\0SMITH^J").ljust(152, b"\0") for name in names)
    for value, run in groupby(volume.ravel().tolist()):
        length = len(list(run))
        data += bytes([255, value]) * (length // 255) + (bytes([length % 255, value]) if length % 255 else b"")
    return data


def analyze_header(width, height, depth, kind, *, order=">", offset=0):
    header = bytearray(348)
    struct.pack_into(order + "i", header, 0, 348)
    struct.pack_into(order + "5h", header, 40, 4, width, height, depth, 1)
    struct.pack_into(order + "h", header, 70, kind)
    struct.pack_into(order + "f", header, 108, offset)
    return bytes(header)


def brush(mask, literal_below=3):
    """Label Studio's run-length code for a mask. Short runs are written word by word, as its editor does."""
    values = np.repeat(mask.ravel() * 255, 4).tolist()
    bits = f"{len(values):032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    for value, run in groupby(values):
        length = len(list(run))
        repeats = length >= 4 * literal_below
        bits += f"{repeats:b}11{length - 1:016b}" + f"{value:08b}" * (1 if repeats else length)
    bits += "0" * (-len(bits) % 8)
    return list(int(bits, 2).to_bytes(len(bits) // 8))


def label_studio_task(image, size, *values, **annotation):
    results = [
        {"id": str(n), "original_height": size[0], "original_width": size[1], "value": value}
        for n, value in enumerate(values)
    ]
    return {"id": 1, "data": {"image": image}, "annotations": [{"result": results, **annotation}]}


def tracings_of(study):
    """{source stem: (sorted (label, area) pairs, sorted names of the complete labels)} for the ground truth."""
    names = dict(study.labels.values_list("pk", "name"))
    return {
        Path(tracing.frame.recording.source_name).stem: (
            sorted((names[shape.label_id], shape.area) for shape in tracing.head.shapes.all()),
            sorted(names[pk] for pk in tracing.head.complete_labels),
        )
        for tracing in study.tracings.ground_truth()
    }
