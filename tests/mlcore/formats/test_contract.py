"""What holds for every format: masks come back as they went in, and damage gives a message and never a crash."""

import base64
import io
import json
import tempfile
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools.coco import COCO
from scipy import ndimage

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.formats.reading import READERS, find
from mlcore.formats.sheets import draw
from mlcore.formats.writers import WRITERS
from mlcore.formats.writing import Label, Outline, TracedFrame, join_names, split_names
from tests.annotation_files import brush, drawn, files_in, label_studio_task, object_map, put, sheets_in

seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)
LABELS = [Label(1, "stone", "#ffcc00", 3), Label(2, 'pa<p>illa & "é"', "#ff0000", 1), Label(5, "no", "#00ff00", 2)]
sizes = st.tuples(st.integers(1, 12), st.integers(1, 12))
some_masks = sizes.flatmap(lambda size: arrays(bool, size, fill=st.nothing()).filter(np.any))


@st.composite
def traced_frames(draw):
    frames = []
    for number in range(draw(st.integers(1, 3))):
        size = draw(sizes)
        outlines = st.builds(Outline, st.sampled_from(LABELS), arrays(bool, size).filter(np.any).map(masks.encode))
        unknown = draw(st.lists(st.sampled_from(LABELS), unique=True))
        frames.append(TracedFrame(f"f{number}", *size, draw(st.lists(outlines, max_size=3)), unknown, "train"))
    return frames


def export(kind, folder, frames):
    put(folder, "labels.csv", 'index,name\n1,stone\n2,"pa<p>illa & ""é"""\n5,no\n')
    return WRITERS[kind].write(folder, LABELS, iter(frames))


@pytest.mark.parametrize("kind", ["masks", "coco", "cvat"])
@seeded
@given(traced_frames())
def test_holes_overlaps_and_empty_frames_survive(kind, frames):
    with tempfile.TemporaryDirectory() as folder:
        export(kind, Path(folder), frames)
        for frame, sheet in zip(frames, sheets_in(Path(folder)), strict=True):
            shapes, omissions = draw(sheet, frame.height, frame.width)
            assert not omissions
            assert sorted((one.label, one.mask) for one in shapes) == sorted((a.name, b) for a, b, _ in frame.shapes)
            if kind != "masks":
                assert sheet.traced == {label.name for label in LABELS if label not in frame.unknown}


@seeded
@given(traced_frames())
def test_pycocotools_reads_our_coco_pixel_for_pixel(frames):
    with tempfile.TemporaryDirectory() as folder:
        export("coco", Path(folder), frames)
        coco = COCO(Path(folder) / "annotations.json")
    assert {key: category["name"] for key, category in coco.cats.items()} == {one.index: one.name for one in LABELS}
    for frame, image in zip(frames, coco.imgs, strict=True):
        for shape, annotation in zip(frame.shapes, coco.imgToAnns[image], strict=True):
            mask = masks.decode(shape.mask, frame.height, frame.width)
            assert np.array_equal(coco.annToMask(annotation), mask)
            assert (annotation["category_id"], annotation["area"]) == (shape.label.index, mask.sum())


@settings(seeded, max_examples=80)
@given(some_masks)
def test_yolo_is_exact_but_for_the_losses_that_it_states(mask):
    frame = TracedFrame("f", *mask.shape, [Outline(LABELS[2], masks.encode(mask))], [], "test")
    with tempfile.TemporaryDirectory() as folder:
        losses = " ".join(export("yolo", Path(folder), [frame]))
        shapes, omissions = drawn(sheets_in(Path(folder))[0], mask.shape)
    filled = ndimage.binary_fill_holes(mask)
    assert not omissions and {label for label, _ in shapes} == {"no"}
    assert np.array_equal(np.any([part for _, part in shapes], axis=0), filled)
    assert ("holes" in losses, "pieces" in losses) == ((filled != mask).any(), len(shapes) > 1)


def png(mask):
    file = io.BytesIO()
    Image.fromarray(mask.astype(np.uint8)).save(file, "PNG")
    return file.getvalue()


def write_labelme(folder, mask):
    shape = {"label": "stone", "shape_type": "mask", "points": [[0, 0], [mask.shape[1] - 1, mask.shape[0] - 1]]}
    shape["mask"] = base64.b64encode(png(mask)).decode()
    return put(folder, "f.json", {"imagePath": "f.png", "shapes": [shape]})


def write_ours(kind, name):
    def write(folder, mask):
        export(kind, folder, [TracedFrame("f", *mask.shape, [Outline(LABELS[0], masks.encode(mask))], [], "test")])
        return folder / name

    return write


EXAMPLES = {
    "coco": write_ours("coco", "annotations.json"),
    "cvat": write_ours("cvat", "annotations.xml"),
    "png": write_ours("masks", "masks/f.png"),
    "yolo": write_ours("yolo", "labels/f.txt"),
    "labelme": write_labelme,
    "label_studio": lambda folder, mask: put(
        folder, "f.json", [label_studio_task("f.png", mask.shape, {"rle": brush(mask), "brushlabels": ["stone"]})]
    ),
    "object_maps": lambda folder, mask: put(folder, "f.obj", object_map(mask[None, ::-1] * 1, ["Original", "stone"])),
}
every_reader = pytest.mark.parametrize("reader", [reader.__name__.rpartition(".")[2] for reader in READERS])


@every_reader
@seeded
@given(some_masks.map(ndimage.binary_fill_holes))
def test_a_reader_gives_the_mask_that_was_written(reader, mask):
    with tempfile.TemporaryDirectory() as folder:
        EXAMPLES[reader](Path(folder), mask)
        (sheet,) = sheets_in(Path(folder))
        shapes, omissions = drawn(sheet, mask.shape)
    assert not omissions and {label for label, _ in shapes} == {"stone"}
    assert np.array_equal(np.any([part for _, part in shapes], axis=0), mask)


def read_or_refuse(folder):
    for source in find(files_in(folder)).sources:
        with suppress(Refusal):
            for sheet in source.sheets():
                for shape in draw(sheet, 5, 7)[0]:
                    masks.check(shape.mask, 5, 7)


@every_reader
@settings(seeded, max_examples=60)
@given(st.data())
def test_damaged_bytes_are_read_or_refused(reader, data):
    with tempfile.TemporaryDirectory() as folder:
        path = EXAMPLES[reader](Path(folder), np.eye(5, 7, dtype=bool))
        content = bytearray(path.read_bytes())
        start = data.draw(st.integers(0, len(content) - 1))
        junk = st.binary(max_size=4) | st.sampled_from([b"-1", b"99999999999", b"1e999", b"nan", b"null"])
        content[start : start + data.draw(st.sampled_from([0, 1, 4, 10**6]))] = data.draw(junk)
        path.write_bytes(content)
        read_or_refuse(Path(folder))


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value[:3])) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@pytest.mark.parametrize("reader", ["coco", "labelme", "label_studio"])
def test_any_field_of_the_wrong_type_is_read_or_refused(reader, tmp_path):
    path = EXAMPLES[reader](tmp_path, np.eye(5, 7, dtype=bool))
    content = json.loads(path.read_text())
    for holder, key in list(slots(content)):
        right = holder[key]
        for holder[key] in (None, -1, 10**15, "x", "http://[", [], [[1e300] * 6], {}):
            path.write_text(json.dumps(content))
            read_or_refuse(tmp_path)
        holder[key] = right


@pytest.mark.parametrize("kind", ["coco", "cvat"])
def test_memory_does_not_follow_the_number_of_frames(kind, tmp_path):
    outline = Outline(LABELS[0], masks.encode(np.random.default_rng(0).random((60, 60)) < 0.5))

    def peak(count):
        folder = tmp_path / str(count)
        tracemalloc.start()
        export(kind, folder, (TracedFrame(f"f{n}", 60, 60, [outline], [], "train") for n in range(count)))
        assert sum(1 for source in find(files_in(folder)).sources for _ in source.sheets()) == count
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak(300) < 1.5 * peak(75)


@seeded
@given(st.sets(st.text('ab ;,"=', min_size=1).map(str.strip).filter(bool)))
def test_label_names_fit_in_one_cell(names):
    assert split_names(join_names(names)) == names
