import av
import numpy as np
import pytest
from PIL import Image

from mlcore.synthetic import KINDS, Clip, scene, write_dataset, write_video


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def test_a_seed_fixes_the_pixels():
    assert np.array_equal(scene(3).picture, scene(3).picture)
    assert not np.array_equal(scene(3).picture, scene(4).picture)


@pytest.mark.parametrize(("width", "height", "outline"), [(320, 180, "round"), (180, 320, "octagon")])
@pytest.mark.parametrize("seconds", [0, 2.5])
def test_the_mask_lies_on_the_stone(width, height, outline, seconds):
    view = Clip(1, "cystine", width, height, outline).at(seconds)
    _, green, blue = view.picture.astype(float).transpose(2, 0, 1)
    assert iou(green > 1.4 * blue + 5, view.mask()) > 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_a_stone_moves_and_stays_in_view(kind):
    clip = Clip(7, kind, 160, 120)
    masks = [clip.at(seconds).mask() for seconds in range(12)]
    assert min(mask.sum() for mask in masks) > 0.05 * clip.field.sum()
    assert min(iou(masks[0], mask) for mask in masks) < 0.8
    assert clip.lab_report.startswith(kind)


def test_plaques_and_plugs_lie_on_their_papilla():
    view = scene(2, "papilla")
    for label in ("plaque", "plug"):
        assert 0 < view.mask(label).sum() < 0.2 * view.mask("papilla").sum()
        assert not (view.mask(label) & ~view.mask("papilla")).any()


def test_only_the_text_lies_outside_the_field():
    plain, named = Clip(), Clip(text="A LONG LINE THAT REACHES THE FIELD")
    changed = (plain.at(0).picture != named.at(0).picture).any(axis=2)
    assert not plain.at(0).picture[~plain.field].any()
    assert changed.any() and not changed[plain.field].any()


def test_each_video_frame_shows_its_own_time(tmp_path):
    clip = Clip(5)
    with av.open(write_video(tmp_path / "clip.mp4", clip, seconds=1, rate=5)) as video:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode(video=0)]
    truths = [clip.at(number / 5).picture for number in range(5)]
    assert [np.argmin([np.abs(frame - truth).mean() for truth in truths]) for frame in frames] == [0, 1, 2, 3, 4]


def test_a_data_set_pairs_images_masks_and_rows(tmp_path):
    write_dataset(tmp_path, patients=2, frames=1)
    assert (tmp_path / "frames.csv").read_text().splitlines()[2] == "p002_00.png,p002,weddellite,surface"
    assert np.array_equal(np.asarray(Image.open(tmp_path / "masks/p002_00.png")) == 255, scene(1, "weddellite").mask())
