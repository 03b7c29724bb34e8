import io

import cv2
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from mlcore.errors import Refusal
from mlcore.media.film import Film, equalised
from mlcore.media.kinds import Kind, admit, kind_of
from mlcore.media.opening import open_media
from mlcore.synthetic import scene
from mlcore.synthetic.films import kub
from tests.film_files import write_dicom
from tests.mlcore.media.test_dicom import dicom
from tests.mlcore.media.test_stills import saved

MADE = kub(1, 128, 160)
RAMP = np.arange(4096, dtype=np.uint16).reshape(64, 64)


def read(source):
    with open_media(source) as media:
        return media.film(0), media.picture(0)


def kind(picture, form="PNG", **options):
    with open_media(saved(Image.fromarray(picture), form, **options)) as media:
        return kind_of(media)


def table(shades, first=0, bits=12):
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "US", [len(shades), first, bits])
    item.add_new("LUTData", "OW", np.asarray(shades, "<u2").tobytes())
    return [item]


@pytest.mark.parametrize("inverted", [False, True])
def test_a_dicom_film_keeps_every_level_and_its_window(tmp_path, inverted):
    film, picture = read(write_dicom(tmp_path / "a", MADE, inverted=inverted))
    assert (film.levels == MADE.film.levels).all() and film.window == MADE.film.window
    assert (picture == MADE.picture).all()
    assert len(np.unique(film.grey())) > 1000


@given(
    values=arrays(st.sampled_from([np.uint16, np.int16]), (4, 6), elements=st.integers(0, 2047), fill=st.nothing()),
    slope=st.sampled_from([1, 2.5, -1]),
    intercept=st.integers(-1024, 1024),
    width=st.integers(300, 4000),
    function=st.sampled_from(["LINEAR", "LINEAR_EXACT"]),
    photometric=st.sampled_from(["MONOCHROME1", "MONOCHROME2"]),
)
def test_the_picture_is_what_pydicom_shows_and_no_step_is_lost(values, slope, intercept, width, function, photometric):
    tags = {"RescaleSlope": slope, "RescaleIntercept": intercept, "VOILUTFunction": function, "WindowWidth": width}
    file = dicom(values, photometric, 12, WindowCenter=float(values[0, 0]) * slope + intercept, **tags)
    film, picture = read(file)
    header = pydicom.dcmread(io.BytesIO(file.getvalue()))
    rescaled = np.append(pydicom.pixels.apply_modality_lut(values, header), [-1e9, 1e9])
    *shown, black, white = pydicom.pixels.apply_windowing(rescaled, header)
    shares = (np.array(shown) - black) / (white - black)
    assert np.abs(picture[..., 0].ravel() - 255 * (1 - shares if photometric == "MONOCHROME1" else shares)).max() < 0.6
    assert (np.abs(np.diff(film.levels.astype(int))) == np.abs(np.diff(values.astype(int)))).all()


@pytest.mark.parametrize(
    ("tags", "window"),
    [
        ({}, (0, 4095)),
        ({"WindowCenter": [1000, 3000], "WindowWidth": [200, 50]}, (900, 1099)),
        ({"WindowCenter": 30000, "WindowWidth": 200}, (0, 4095)),
        ({"WindowCenter": 2000, "WindowWidth": 1000, "VOILUTFunction": "SIGMOID"}, (1313, 2687)),
        ({"VOILUTSequence": table(np.arange(1001) * 4, first=500)}, (500, 1500)),
        ({"VOILUTSequence": table(np.arange(1021) // 4, first=500, bits=8)}, (503, 1520)),
    ],
)
def test_windows_and_curves_only_choose_the_view(tags, window):
    film, _ = read(dicom(RAMP, "MONOCHROME2", 12, **tags))
    assert (film.levels == RAMP).all()
    assert film.window == pytest.approx(window, abs=4)


def test_a_modality_table_is_applied():
    shades = np.rint(np.sqrt(np.arange(4096)) * 1000)
    film, _ = read(dicom(RAMP, "MONOCHROME2", 12, ModalityLUTSequence=table(shades, bits=16)))
    assert (film.levels.ravel() == shades).all()


def test_eight_bits_need_no_film_unless_the_window_hides_some():
    values = (RAMP // 16).astype(np.uint8)
    assert read(dicom(values, "MONOCHROME1"))[0] is None
    assert (read(dicom(values, "MONOCHROME2", WindowCenter=100, WindowWidth=50))[0].levels == values).all()


@pytest.mark.parametrize(
    ("tags", "spacing", "magnified"),
    [
        ({"PixelSpacing": [0.1, 0.12], "ImagerPixelSpacing": [0.15, 0.15]}, (0.12, 0.1), False),
        ({"ImagerPixelSpacing": [0.15, 0.15]}, (0.15, 0.15), True),
        ({"PixelSpacing": [0.15, 0.15], "ImagerPixelSpacing": [0.15, 0.15]}, (0.15, 0.15), True),
        ({"ImagerPixelSpacing": [0.15, 0.15], "EstimatedRadiographicMagnificationFactor": 1.25}, (0.12, 0.12), False),
        ({"PixelSpacing": [0, 0], "NominalScannedPixelSpacing": [0.2, 0.2]}, (0.2, 0.2), True),
        ({"PixelSpacing": [0, 0]}, None, False),
    ],
)
def test_spacing_says_whether_it_is_the_patients_or_the_detectors(tags, spacing, magnified):
    with open_media(dicom(RAMP, "MONOCHROME2", 12, **tags)) as media:
        assert (media.spacing, media.magnified) == (spacing, magnified)


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("channels", [1, 3])
def test_pictures_of_16_bits_keep_them(suffix, channels):
    film, _ = read(io.BytesIO(cv2.imencode(suffix, np.dstack([RAMP] * channels))[1].tobytes()))
    assert (film.levels == RAMP).all() and film.window == (0, 4095)


def test_tiffs_that_are_big_endian_negative_signed_or_float():
    assert (read(saved(Image.fromarray(RAMP.astype(">u2")), "TIFF"))[0].levels == RAMP).all()
    assert (read(saved(Image.fromarray(RAMP), "TIFF", tiffinfo={262: 0}))[0].levels == 4095 - RAMP).all()
    assert (read(saved(Image.fromarray(RAMP.astype(np.int32) - 1000), "TIFF"))[0].levels == RAMP).all()
    floats, _ = read(saved(Image.fromarray(RAMP / np.float32(4095)), "TIFF"))
    assert np.allclose(floats.grey(), RAMP / 4095, atol=1e-4)


def test_a_stored_film_reads_back_as_itself():
    for film in (Film.from_png(io.BytesIO(MADE.film.png())), read(io.BytesIO(MADE.film.png()))[0]):
        assert (film.levels == MADE.film.levels).all() and film.window == MADE.film.window


def test_equalising_does_not_depend_on_depth_and_lifts_a_faint_stone():
    made = kub(2, places=["kidney"])
    shown = equalised(made.film.levels)
    assert (equalised(made.film.levels * 16) == shown).all()
    stone = made.mask()
    around = cv2.dilate(stone.view(np.uint8), np.ones((9, 9), np.uint8)).view(bool) & ~stone
    before, after = (picture[stone].mean() - picture[around].mean() for picture in (made.picture, shown))
    assert after > 1.3 * before


def test_colour_noise_and_a_coloured_label_leave_a_film_a_film():
    film = kub(3).picture
    noisy = (film + np.random.default_rng(0).normal(0, 4, film.shape)).clip(0, 255).astype(np.uint8)
    assert kind(noisy, "JPEG", quality=70) is Kind.RADIOGRAPH
    assert kind(cv2.putText(film, "L", (20, 50), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (255, 255, 0), 3)) is Kind.RADIOGRAPH
    with open_media(saved(Image.fromarray(noisy), "JPEG")) as media:
        admit(media, radiograph=True)
        assert not np.ptp(media.picture(0), axis=2).any()


@pytest.mark.parametrize(("light", "expected"), [(1, Kind.COLOUR), (0.1, Kind.COLOUR), (0.02, None), (0, None)])
def test_a_dark_view_through_a_scope_is_never_taken_for_a_film(light, expected):
    assert kind((scene(1).picture * light).astype(np.uint8), "JPEG") is expected


@pytest.mark.parametrize(
    ("source", "radiograph", "words"),
    [
        (saved(Image.fromarray(scene(1).picture), "PNG"), True, "in colour, but the study holds radiographs"),
        (dicom(scene(1).picture, Modality="CR"), True, "in colour"),
        (saved(Image.fromarray(MADE.picture), "JPEG"), False, "Use a radiograph study"),
        (dicom(RAMP * 0, "MONOCHROME2", 12, Modality="DX"), False, "Use a radiograph study"),
    ],
)
def test_the_wrong_kind_is_refused(source, radiograph, words):
    with open_media(source) as media, pytest.raises(Refusal, match=words):
        admit(media, radiograph=radiograph)


@pytest.mark.parametrize("name", ["stones", "polyps", "ct-stones", "kub"])
def test_real_pictures_are_told_apart_even_when_dim(shared, name):
    expected = Kind.RADIOGRAPH if name in ("ct-stones", "kub") else Kind.COLOUR
    for path in sorted((shared / "data" / name / "images").iterdir())[::40]:
        with open_media(path) as media:
            assert kind_of(media) is expected
            assert kind(media.picture(0)[::2, ::2] // 3, "BMP") in (expected, None)


def test_generated_stones_lie_where_they_are_said_to():
    for seed in range(10):
        made = kub(seed, 200, 250, ["kidney", "ureter", "bone", "pelvis"])
        bone = made.mask("spine") | made.mask("pelvis")
        kidney, ureter, over_bone, pelvic = (mask for label, mask in made.shapes if label == "stone")
        assert bone[over_bone].mean() > 0.9 and bone[kidney | ureter | pelvic].mean() < 0.1
        assert ureter.nonzero()[0].max() < made.mask("pelvis").nonzero()[0].min() < pelvic.nonzero()[0].min()
