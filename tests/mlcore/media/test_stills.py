import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, TiffImagePlugin

from mlcore.errors import Refusal
from mlcore.media.opening import looks_like_media, open_media
from tests.clips import number_in, numbered

PICTURE = numbered(37)
GREY = np.tile(np.arange(256, dtype=np.uint8), (4, 1))


def saved(image, form, **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return file


def only_picture(source):
    with open_media(source) as media:
        assert not media.moving and media.times.tolist() == [0]
        picture = media.picture(0)
        assert picture.shape == (media.height, media.width, 3)
        return picture


@pytest.mark.parametrize("form", ["PNG", "BMP", "TIFF"])
def test_colour_palette_and_grey_keep_their_values(form):
    assert (only_picture(saved(Image.fromarray(PICTURE), form)) == PICTURE).all()
    assert (only_picture(saved(Image.fromarray(PICTURE).quantize(8), form)) == PICTURE).all()
    assert (only_picture(saved(Image.fromarray(GREY), form)) == GREY[..., None]).all()


@pytest.mark.parametrize("form", ["PNG", "TIFF"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_grey_is_scaled_not_clipped(form, bits):
    deep = np.rint(GREY / 255 * (2**bits - 1)).astype(np.uint16)
    assert (only_picture(saved(Image.fromarray(deep), form)) == GREY[..., None]).all()


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bits", [12, 16])
def test_deep_colour_is_scaled_like_deep_grey(suffix, bits):
    deep = np.rint(PICTURE / 255 * (2**bits - 1)).astype(np.uint16)
    assert (only_picture(io.BytesIO(cv2.imencode(suffix, deep[..., ::-1])[1])) == PICTURE).all()


@pytest.mark.parametrize("order", [1, -1])
def test_deep_colour_is_read_from_its_own_page_wherever_the_preview_lies(order):
    deep = np.rint(PICTURE / 255 * 4095).astype(np.uint16)
    preview = saved(Image.fromarray(PICTURE[::2, ::2]), "TIFF", tiffinfo={254: 1}).getvalue()
    file = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(file) as pages:
        for page in [preview, cv2.imencode(".tif", deep[..., ::-1])[1].tobytes()][::order]:
            pages.write(page)
            pages.newFrame()
        assert np.array_equal(only_picture(io.BytesIO(file.getvalue())), PICTURE)


def test_a_colour_profile_is_obeyed_unless_it_is_srgb_or_broken():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    renamed = srgb.replace("sRGB".encode("utf-16-be"), "Mine".encode("utf-16-be"))
    red_for_blue = renamed.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    for profile, shown in [(red_for_blue, PICTURE[..., ::-1]), (srgb, PICTURE), (b"broken", PICTURE)]:
        assert (only_picture(saved(Image.fromarray(PICTURE), "PNG", icc_profile=profile)) == shown).all()


def test_a_photograph_is_never_taken_for_its_preview_or_for_a_video():
    with pytest.raises(Refusal, match="raw file"):
        only_picture(saved(Image.fromarray(PICTURE), "TIFF", tiffinfo={254: 1, 330: 8}))
    with pytest.raises(Refusal, match="not a supported"):
        only_picture(saved(Image.fromarray(PICTURE), "AVIF"))


def test_what_is_transparent_stays_unseen():
    alpha = np.full(PICTURE.shape[:2], 255, np.uint8)
    alpha[:10] = 0
    picture = only_picture(saved(Image.fromarray(np.dstack([PICTURE, alpha])), "PNG"))
    assert not picture[:10].any() and (picture[10:] == PICTURE[10:]).all()


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF"])
def test_exif_rotation_is_applied_once(form):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert number_in(only_picture(saved(Image.fromarray(np.rot90(PICTURE)), form, exif=exif))) == 37


@pytest.mark.parametrize("orientation", range(9))
def test_exif_samples(shared, orientation):
    upright, picture = (only_picture(shared / f"formats/exif/Landscape_{n}.jpg") for n in (1, orientation))
    assert picture.shape == (1200, 1800, 3)
    assert np.abs(picture[::8, ::8].astype(int) - upright[::8, ::8]).mean() < 5


def test_each_page_of_a_tiff_is_a_still():
    pages = [Image.fromarray(numbered(number)) for number in range(3)]
    with open_media(saved(pages[0], "TIFF", save_all=True, append_images=pages[1:])) as media:
        assert [(time, number_in(p)) for time, p in media.pictures(media.times)] == [(0, 0), (1000, 1), (2000, 2)]


@pytest.mark.parametrize("name", ["bigendian", "littleendian"])
def test_analyze_samples(shared, name):
    with open_media(shared / f"formats/analyze75/{name}.hdr") as media:
        slices = np.array([picture for _, picture in media.pictures(media.times)])
    assert slices.shape == (8, 6, 6, 3)
    assert (slices.min(), slices.max()) == (0, 255)


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(side):
    file = bytearray(saved(Image.fromarray(GREY), "PNG").getvalue())
    file[16:24] = struct.pack(">II", side, side)
    file[29:33] = struct.pack(">I", zlib.crc32(file[12:29]))
    with pytest.raises(Refusal, match="50 megapixels"):
        only_picture(io.BytesIO(file))


@pytest.mark.parametrize("form", ["JPEG", "PNG", "BMP", "TIFF"])
def test_a_cut_off_picture_is_refused(form):
    whole = saved(Image.fromarray(PICTURE), form).getvalue()
    with pytest.raises(Refusal, match="cut short"):
        only_picture(io.BytesIO(whole[: len(whole) * 2 // 3]))


@pytest.mark.parametrize("content", [b"", b"BMI,age\n22.5,40\n31.0,52\n", b"the free text", b"%PDF-1.7\0"])
def test_other_files_are_not_media(tmp_path, content):
    (tmp_path / "a.png").write_bytes(content)
    assert not looks_like_media(tmp_path / "a.png")
    with pytest.raises(Refusal, match=r"empty|not a supported"):
        only_picture(tmp_path / "a.png")
