"""ANALYZE object maps (.obj): one named object for each voxel of a volume."""

import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from mlcore.errors import Refusal
from mlcore.formats import pixels
from mlcore.formats.limits import MOST_WHOLE_FILE_BYTES, check_bytes, check_size, check_slices
from mlcore.formats.sheets import UNNAMED, Mark, Sheet, Source, named
from mlcore.formats.tree import Tree

FORMAT = "ANALYZE object map"

_VERSIONS = {880102: 1, 880801: 2, 890102: 3, 900302: 4, 910402: 5, 910926: 6, 20050829: 7}
_STARTS = {struct.pack(order + "i", code): (order, version) for order in "<>" for code, version in _VERSIONS.items()}
_ENTRY_BYTES = 152
_NAME_BYTES = 32


def find(tree: Tree) -> Iterator[Source]:
    for name in tree.names():
        # Wavefront meshes share the extension.
        if tree.head(name)[:4] in _STARTS:
            yield Source(FORMAT, name, partial(_read, tree.files[name], name))


def _read(path: Path, name: str) -> Iterator[Sheet]:
    check_bytes(path.stat().st_size, MOST_WHOLE_FILE_BYTES)
    data = path.read_bytes()
    order, version = _STARTS[data[:4]]
    if version < 6:
        raise Refusal(f"It is a version {version} object map. Save it again from ANALYZE as version 6 or 7.")
    width, height, depth, entries = struct.unpack_from(order + "4i", data, 4)
    volumes, start = (struct.unpack_from(order + "i", data, 20)[0], 24) if version == 7 else (1, 20)
    check_size(height, width)
    check_slices(slices := max(depth, 0) * volumes)
    runs_start = start + entries * _ENTRY_BYTES
    if not 1 <= entries <= 256 or runs_start > len(data) or (len(data) - runs_start) % 2:
        raise Refusal("The object map is damaged or cut short.")
    names = [_name(data[at : at + _NAME_BYTES]) for at in range(start, runs_start, _ENTRY_BYTES)]
    lengths, objects = np.frombuffer(data, np.uint8, offset=runs_start).reshape(-1, 2).T
    ends, area = np.cumsum(lengths, dtype=np.int64), width * height
    if (total := int(ends[-1]) if len(ends) else 0) != area * slices:
        raise Refusal(f"The object map holds {total:,} voxels, but its header describes {area * slices:,}.")
    if objects.max() >= entries:
        raise Refusal("The object map uses an object that it does not list.")
    # Entry 0 is the background. One that a person named was looked for, even on a slice that has none of it.
    traced = frozenset(name for name in names[1:] if not name.startswith(UNNAMED))
    for index in range(slices):
        first, last = np.searchsorted(ends, [index * area + 1, (index + 1) * area])
        skipped = index * area - (int(ends[first]) - int(lengths[first]))
        voxels = np.repeat(objects[first : last + 1], lengths[first : last + 1])[skipped : skipped + area]
        upright = voxels.reshape(height, width)[::-1]  # the first stored row is the bottom one
        present = np.unique(objects[first : last + 1][lengths[first : last + 1] > 0])
        marks = [Mark(names[value], pixels.where(upright, value)) for value in present if value and value in upright]
        yield Sheet(name, marks, (height, width), traced, slice=(index, slices))


def _name(field: bytes) -> str:
    # What follows the name's end is left-over memory, which can hold anything.
    name = named(field.partition(b"\0")[0].decode("latin-1"))
    number, _, word = name.partition(".")
    return UNNAMED + name if number.isdigit() and word == "Object" else name
