import io
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import encaps, uid
from pydicom.data import get_testdata_file

from mlcore.errors import Refusal
from mlcore.media.intake import survey
from mlcore.media.opening import open_media
from tests.clips import number_in, numbered, write_clip


def dicom(values=None, photometric="RGB", bits=8, syntax=uid.ExplicitVRLittleEndian, **tags):
    header = pydicom.Dataset()
    header.SOPClassUID, header.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2.3"
    header.PatientName, header.StudyDescription = "SECRET^NAME", "SECRET"
    header.private_block(0x0009, "maker", create=True).add_new(0x01, "LO", "SECRET")
    header.file_meta = pydicom.dataset.FileMetaDataset()
    if values is not None:
        header.set_pixel_data(values, photometric, bits)
    for name, value in tags.items():
        setattr(header, name, value)
    if syntax in (uid.RLELossless, uid.JPEGLSLossless):
        header.compress(syntax)
    header.file_meta.TransferSyntaxUID = syntax
    file = io.BytesIO()
    header.save_as(file, enforce_file_format=True)
    return file


def test_only_allowed_tags_pass_and_spacing_is_across_then_down():
    with open_media(dicom(numbered(1), Modality="ES", PixelSpacing=[0.2, 0.1])) as media:
        assert media.tags["Modality"] == "ES" and "SECRET" not in str(media.tags)
        assert media.spacing == (0.1, 0.2)


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.RLELossless, uid.JPEGLSLossless], ids=lambda s: s.keyword
)
def test_frames_with_a_frame_time_are_a_film(syntax):
    with open_media(dicom(np.stack([numbered(n) for n in range(4)]), syntax=syntax, FrameTime=33.3)) as media:
        assert media.moving
        assert [(t, number_in(p)) for t, p in media.pictures([0, 70, 100])] == [(0, 0), (67, 2), (100, 3)]


def test_frames_with_no_table_of_offsets_are_found_in_one_pass(monkeypatch):
    frames = [io.BytesIO() for _ in range(5)]
    for number, file in enumerate(frames):
        Image.fromarray(numbered(number)).save(file, "JPEG")
    wrapped = encaps.encapsulate([file.getvalue() for file in frames], has_bot=False)
    tags = {"PixelData": wrapped, "NumberOfFrames": 5, "PhotometricInterpretation": "YBR_FULL_422"}
    with open_media(dicom(numbered(0), syntax=uid.JPEGBaseline8Bit, **tags)) as media:
        monkeypatch.delattr(encaps, "parse_fragments")
        assert [number_in(media.picture(1000 * number)) for number in (4, 0, 2)] == [4, 0, 2]


def test_big_endian_bytes_are_not_swapped():
    path = get_testdata_file("ExplVR_BigEnd.dcm", download=False)
    with open_media(Path(path)) as media:
        assert (media.picture(0) == pydicom.dcmread(path).pixel_array).all()


def test_12_bit_jpeg_keeps_its_levels():
    with open_media(Path(get_testdata_file("JPGExtended.dcm", download=False))) as media:
        assert media.film(0).levels[[420, 230], [140, 120]].tolist() == pytest.approx([244, 95], abs=1)


def test_damaged_lossless_jpeg_never_ends_the_process(shared):
    clean = np.fromfile(shared / "formats/dicom/SC_rgb_jpeg_gdcm.dcm", np.uint8)
    random, refused = np.random.default_rng(0), 0
    for _ in range(60):
        damaged = clean.copy()
        damaged[random.integers(1200, 1600, 3)] = random.integers(0, 256, 3)
        try:
            with open_media(io.BytesIO(damaged.tobytes())) as media:
                media.picture(0)
        except Refusal:
            refused += 1
    assert refused


def test_monochrome1_is_rescaled_windowed_and_inverted():
    values = np.array([[1000, 1100, 1355, 2000]], np.uint16)
    tags = {"RescaleSlope": 1, "RescaleIntercept": -1000, "WindowCenter": 228, "WindowWidth": 256, "Modality": "CR"}
    with open_media(dicom(values, "MONOCHROME1", 12, **tags)) as media:
        assert media.picture(0)[0, :, 0].tolist() == [255, 255, 0, 0]
        assert media.film(0).levels.tolist() == (4095 - values).tolist()


@pytest.mark.parametrize(
    ("suffix", "codec", "syntax"), [("mp4", "libx264", uid.MPEG4HP41F), ("m2v", "mpeg2video", uid.MPEG2MPML)]
)
def test_wrapped_video_is_read_across_fragments(tmp_path, suffix, codec, syntax):
    clip = write_clip(tmp_path / f"a.{suffix}", [numbered(n) for n in range(30)], codec, options={"g": "10", "bf": "2"})
    wrapped = encaps.encapsulate([clip.read_bytes()], fragments_per_frame=3, has_bot=False)
    with open_media(dicom(syntax=syntax, PixelData=wrapped, BitsAllocated=8, Modality="ES")) as media:
        assert media.times.tolist() == list(range(0, 1200, 40))
        assert [number_in(media.picture(40 * n)) for n in (29, 3, 17, 9)] == [29, 3, 17, 9]


def test_files_without_whole_pixels_are_refused():
    deflated = dicom(numbered(1), syntax=uid.DeflatedExplicitVRLittleEndian)
    with pytest.raises(Refusal, match="uncompressed"), open_media(deflated):
        pass
    with pytest.raises(Refusal, match="holds no picture"), open_media(dicom()):
        pass
    with (
        pytest.raises(Refusal, match="cut short"),
        open_media(io.BytesIO(dicom(numbered(1)).getvalue()[:9000])) as media,
    ):
        survey(media)


@pytest.mark.parametrize(
    ("name", "colours"),
    [
        ("SC_rgb.dcm", [(255, 0, 0)]),
        ("SC_rgb_jpeg_gdcm.dcm", [(255, 0, 0)]),
        ("SC_ybr_full_uncompressed.dcm", [(254, 0, 0)]),
        ("SC_ybr_full_422_uncompressed.dcm", [(254, 0, 0)]),
        ("SC_rgb_jpeg_dcmtk.dcm", [(254, 0, 0)]),
        ("SC_rgb_2frame.dcm", [(255, 0, 0), (0, 255, 255)]),
    ],
)
def test_colour_samples(shared, name, colours):
    with open_media(shared / "formats/dicom" / name) as media:
        assert (media.width, media.height) == (100, 100)
        assert [tuple(picture[5, 50]) for _, picture in media.pictures(media.times)] == colours


@pytest.mark.parametrize(
    ("name", "shape", "most", "mean"),
    [
        ("CR-MONO1-10-chest", (1, 440, 440), 979, 501.86),
        ("RG3_J2KI.dcm", (1, 1760, 1760), 1023, 332.72),
        ("emri_small_jpeg_2k_lossless.dcm", (10, 64, 64), 467, 109.70),
    ],
)
def test_grey_samples(shared, name, shape, most, mean):
    with open_media(shared / "formats/dicom" / name) as media:
        values = np.array([media._values(place) for place in range(len(media.times))])
        assert (values.shape, values.min(), values.max()) == (shape, 0, most)
        assert values.mean() == pytest.approx(mean, abs=0.01)
        found = survey(media)
        assert found.blanking.outline is None and len(found.chosen) == shape[0]
        agreement = np.corrcoef(media.picture(0)[::4, ::4, 0].ravel(), values[0, ::4, ::4].ravel())[0, 1]
        assert agreement * (-1 if media.tags["Photometric Interpretation"] == "MONOCHROME1" else 1) > 0.99
