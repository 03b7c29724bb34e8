import struct

import numpy as np
import pytest

from mlcore.errors import Refusal
from mlcore.media.analyze import Volume
from mlcore.synthetic import scene
from tests.annotation_files import analyze_header, drawn, object_map, put, sheets_in

VOXELS = np.array([[[1, 1, 0], [0, 0, 2]], [[2, 0, 0], [0, 0, 0]]])
NAMES = ["Original", "papilla", "plaque", "plug", "4.Object"]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("version", [910926, 20050829])
def test_object_maps_come_upright_with_only_their_names(tmp_path, order, version):
    first, second = sheets_in(put(tmp_path, "a.obj", object_map(VOXELS, NAMES, version=version, order=order)))
    assert [(label, np.argwhere(mask).tolist()) for label, mask in drawn(first)[0] + drawn(second)[0]] == [
        ("papilla", [[1, 0], [1, 1]]),
        ("plaque", [[0, 2]]),
        ("plaque", [[1, 0]]),
    ]
    assert first.traced == {"papilla", "plaque", "plug"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (object_map(VOXELS, NAMES, version=910402), "version 5"),
        (object_map(VOXELS, NAMES) + b"\x3f\0", "holds 75 voxels"),
        (object_map(VOXELS, NAMES)[:100], "cut short"),
        (object_map(VOXELS, NAMES[:2]), "does not list"),
        (struct.pack(">6i", 20050829, 10**6, 10**6, 1, 1, 1), "pixels"),
    ],
    ids=range(5),
)
def test_bad_object_maps_are_refused(tmp_path, data, cause):
    with pytest.raises(Refusal, match=cause):
        sheets_in(put(tmp_path, "a.obj", data))


@pytest.mark.parametrize("picture", [scene(width=64, height=48).picture, np.full((48, 64, 3), (200, 100, 0), np.uint8)])
@pytest.mark.parametrize("axes", [(2, 0, 1), (0, 1, 2)], ids=["planar", "interleaved"])
def test_colour_images(tmp_path, picture, axes):
    put(tmp_path, "a.IMG", picture[::-1].transpose(axes).tobytes())
    assert np.array_equal(Volume.open(put(tmp_path, "a.hdr", analyze_header(64, 48, 1, 128))).slice(0), picture)


def test_a_negative_offset_comes_before_every_slice(tmp_path):
    put(tmp_path, "a.img", b"".join(b"gap" + one.astype("<i2").tobytes() for one in VOXELS))
    volume = Volume.open(put(tmp_path, "a.hdr", analyze_header(3, 2, 2, 4, order="<", offset=-3)))
    assert np.array_equal(volume.slice(1), VOXELS[1, ::-1])


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (analyze_header(3, 2, 9, 2), "describes 54"),
        (analyze_header(30000, 30000, 1, 2), "pixels"),
        (analyze_header(3, 2, 1, 32), "data type 32"),
        (analyze_header(3, 2, 1, 2)[:344] + b"ni1\0", "NIfTI"),
    ],
    ids=range(4),
)
def test_bad_images_are_refused(tmp_path, header, cause):
    put(tmp_path, "a.img", bytes(6))
    with pytest.raises(Refusal, match=cause):
        Volume.open(put(tmp_path, "a.hdr", header))
