import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mlcore.media.blanking import Blanking
from mlcore.media.choosing import stretch_ms
from mlcore.media.field import find_field, working_copy
from mlcore.media.intake import find_blanking, survey
from mlcore.media.opening import open_media
from tests.clips import write_clip


def tissue(seed, width=320, height=240):
    noise = np.random.default_rng(seed).normal(size=(height, width)).astype(np.float32)
    texture = cv2.GaussianBlur(noise, (0, 0), 1) * 50 + cv2.GaussianBlur(noise, (0, 0), 6) * 400
    return (texture[..., None] + (170, 100, 90)).clip(45, 240).astype(np.uint8)


def screen(view, centre=(200, 120), radius=100, border=(0, 0, 0)):
    """A round field with a name beside it. Returns the picture, the field and the name's pixels."""
    field, name = np.zeros((2, *view.shape[:2]), np.uint8)
    cv2.circle(field, centre, radius, 1, -1)
    for line, words in enumerate(["DOE JANE", "01-02-1970", "ID 4711"]):
        cv2.putText(name, words, (3, 14 + 13 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.4, 255, 1)
    picture = np.where(field[..., None], view, np.maximum(np.uint8(border), name[..., None]))
    return picture, field > 0, name > 0


def kept_of(picture):
    height, width = picture.shape[:2]
    return Blanking(find_field([working_copy(picture)], width, height, moving=False)).mask(width, height)


@settings(max_examples=15)
@given(st.integers(190, 230), st.integers(100, 140), st.integers(50, 105), st.integers(0, 30), st.sampled_from([1, 4]))
def test_the_field_is_kept_and_the_name_is_not(x, y, radius, level, scale):
    drawn = screen(tissue(0), (x, y), radius, (level,) * 3)
    picture, field, name = (part.repeat(scale, 0).repeat(scale, 1) for part in drawn)
    kept = kept_of(picture)
    assert kept[field].all()
    assert not kept[name].any()


def test_a_dark_side_of_the_field_is_kept():
    view = tissue(0)
    view[:90, 230:] = 0
    picture, field, _ = screen(view)
    assert kept_of(picture)[field].all()


def test_separate_stones_on_black_are_all_kept():
    picture = np.zeros((240, 320, 3), np.uint8)
    for centre, radius in (((110, 120), 70), ((260, 60), 25), ((250, 200), 12)):
        cv2.circle(picture, centre, radius, (200, 170, 90), -1)
    assert kept_of(picture)[picture.any(axis=2)].all()


def test_pictures_with_no_border_and_radiographs_stay_whole():
    assert kept_of(tissue(0)).all()
    assert kept_of(screen(tissue(0)[..., [0, 0, 0]])[0]).all()
    assert kept_of(screen(tissue(0), border=(250, 250, 250))[0]).all()


@pytest.mark.parametrize("border", [(0, 0, 0), (30, 60, 140)])
def test_a_films_field_survives_compression_and_a_title_screen(tmp_path, border):
    pictures = [tissue(9)] * 3 + [screen(tissue(seed), border=border)[0] for seed in range(25)]
    _, field, name = screen(tissue(0))
    with open_media(write_clip(tmp_path / "a.mp4", pictures, options={"preset": "ultrafast"})) as media:
        kept = find_blanking(media).mask(320, 240)
    assert kept[field].all() and not kept[name].any()


@pytest.mark.parametrize("name", ["stones", "polyps", "polyp-sequences", "ct-stones", "kub"])
def test_no_real_lesion_is_blanked(shared, name):
    for path in sorted((shared / "data" / name / "images").iterdir())[::20]:
        with open_media(path) as media:
            blanking, picture = find_blanking(media), media.picture(0)
        lesion = np.array(Image.open(path.parent.parent / "masks" / f"{path.stem}.png").convert("L")) > 0
        assert blanking.mask(media.width, media.height)[lesion & (picture.max(axis=2) > 30)].all()
        if name != "polyps":
            assert (blanking.outline is None) == (name in ("ct-stones", "kub"))


def test_each_stretch_gives_its_sharpest_new_frame_and_the_rest_say_why(tmp_path):
    def soft(seed, blur):
        return cv2.GaussianBlur(tissue(seed), (0, 0), blur)

    half_seconds = [
        [soft(1, 1), soft(1, 1), tissue(1), soft(1, 1), soft(1, 1)],
        [tissue(2) // 12] * 5,
        [cv2.add(tissue(3), (170,) * 3)] * 5,
        [soft(4, 9)] * 5,
        [tissue(1)] * 4 + [np.roll(tissue(1), 7, axis=1)],
    ]
    pictures = [screen(view)[0] for views in half_seconds for view in views]
    path = write_clip(tmp_path / "a.mp4", pictures, times=list(range(0, 2500, 100)), options={"crf": "12", "g": "250"})
    kept = {}
    with open_media(path) as media:
        found = survey(media, keep=kept.__setitem__)
        assert found.chosen == list(kept) == [200]
        assert (kept[200] == media.picture(200)).all()
    reasons = {(time // 500, reason) for time, reason in found.passed_over}
    assert reasons == {(0, "neighbour"), (1, "dark"), (2, "bright"), (3, "blurred"), (4, "duplicate")}
    assert found.low_resolution


@pytest.mark.parametrize("frames_between_keys", [1, 10, 250, 1000])
def test_every_stretch_is_looked_at_however_far_apart_the_keys_are(tmp_path, frames_between_keys):
    options = {"x264-params": f"keyint={frames_between_keys}:scenecut=0", "preset": "ultrafast"}
    with open_media(write_clip(tmp_path / "a.mp4", [tissue(0, 32, 32)] * 900, options=options)) as media:
        found = survey(media)
    looked_at = np.array([*found.chosen, *(time for time, _ in found.passed_over)])
    looks = np.bincount(looked_at // stretch_ms(35_960))
    assert len(looks) == 20 and looks.min() >= 3 and looks.max() <= 8


def test_stills_are_never_passed_over(tmp_path):
    Image.new("RGB", (400, 400)).save(tmp_path / "black.png")
    with open_media(tmp_path / "black.png") as media:
        found = survey(media)
    assert (found.chosen, found.blanking, found.low_resolution) == ([0], Blanking(), False)
