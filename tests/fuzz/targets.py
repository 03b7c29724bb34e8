"""Each parser, as a function that writes sound files into a folder and one that reads the folder."""

import datetime
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
from PIL import Image
from pydicom import uid

from annotate.imports.planning import Naming, make_plan
from annotate.operations import archives
from mlcore import masks
from mlcore.formats.sheets import draw
from mlcore.labs.reports import parse_report
from mlcore.labs.rules import ClassRule
from mlcore.labs.sheets import read_sheet
from mlcore.media.intake import survey
from mlcore.media.opening import open_media
from mlcore.synthetic import Clip, write_video
from tests.annotation_files import analyze_header, put
from tests.fuzz.mutations import zipped
from tests.mlcore.formats.test_contract import EXAMPLES
from tests.mlcore.media.test_dicom import dicom

MASK = np.eye(5, 7, dtype=bool)
GREY = np.random.default_rng(0).integers(0, 4096, (2, 12, 16), np.uint16)
COLOUR = np.random.default_rng(0).integers(0, 256, (2, 12, 16, 3), np.uint8)
REPORTS = [
    "Core (20%): 80% calcium oxalate monohydrate, 20 % apatite. Shell (80%): uric acid 100%; no struvite",
    "Weddellite 60,5 + whewellite 39.5 (type IIa + Ia), nucleus: mainly carbapatite",
]
SHEET = [
    ["patient", "specimen", "date", "composition", "age", "bmi", "stone size", "surface type"],
    ["p1", "a", datetime.date(2024, 1, 2), "80% whewellite, 20% apatite", 61, 27.5, "7 x 5 mm", "Ia"],
    ["p2", "b", "13/02/2024", "cystine", 7, "", "1.2 cm", "Va"],
]
LISTING = (
    b"file,patient,split,composition,kidney,pole,papilla,spacing mm\n"
    b"a.png,p1,train,uric acid,left,upper,2,0.14\nb/c.png,007,test,,R,lower,1,\n"
)


def report(folder):
    ClassRule().classify(parse_report((folder / "text").read_text(errors="surrogateescape")))


def sheet(folder):
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    for entry in read_sheet(files["sheet"], dictionary=files.get("dictionary", b"")).entries:
        assert not entry.composition or entry.composition.text() is not None


def rle(folder):
    masks.check(counts := (folder / "text").read_text(errors="surrogateescape"), 12, 16)
    assert masks.decode(counts, 12, 16).sum() == masks.area(masks.union([counts], 12, 16), 12, 16)


def backup(folder):
    with (folder / "backup").open("rb") as file:
        archives.unpack(file, io.BytesIO(), lambda *_: None)


def imported(folder):
    """What an import does before it writes anything. Gives how many things it read."""
    with tempfile.TemporaryDirectory() as scratch:
        plan, count = make_plan(folder, Path(scratch), Naming(patient="p1")), 0
        for source in plan.annotations.sources:
            for found in source.sheets():
                count += len(draw(found, *MASK.shape)[0])
        for entry in plan.entries:
            with open_media(entry.path) as media:
                count += len(list(media.pictures(survey(media).chosen))) + 1
                media.film(0)
                json.dumps([media.tags, media.spacing], allow_nan=False)
        return count


def files(**contents):
    return lambda folder: [put(folder, name.replace("_", "."), content) for name, content in contents.items()]


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def picture(kind, pixels=COLOUR[0]):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    return file.getvalue()


def dicom_file(*given, **tags):
    return files(a_dcm=dicom(*given, **tags).getvalue())


_PICTURES = {"a.png": picture("PNG"), "b/c.png": picture("PNG", COLOUR[1])}
_MANIFEST = {"format": archives.FORMAT, "made_at": "2027-01-01", "migrations": [], "outdated": ["old"]}
_WINDOW = {"WindowCenter": 2000, "WindowWidth": 3000, "RescaleSlope": 1, "RescaleIntercept": 0}
TARGETS = {
    **{f"lab report {number}": (files(text=text), report) for number, text in enumerate(REPORTS, 1)},
    "lab sheet as CSV": (files(sheet="\n".join(";".join(map(str, row)) for row in SHEET)), sheet),
    "lab sheet as XLSX": (files(sheet=workbook(SHEET)), sheet),
    "lab sheet of shares": (files(sheet="patient,COM %,COD %,uric acid %\np1,80,20,\np2,0.25,<5,70-75\n"), sheet),
    "REDCap export": (
        files(
            sheet="record_id,redcap_repeat_instance,stone___1,stone___2\n1,1,1,0\n2,1,0,1\n",
            dictionary="Variable / Field Name,Field Type,Field Label,select_choices_or_calculations\n"
            'record_id,text,Record,\nstone,checkbox,Composition,"1, Cystine | 2, Struvite"\n',
        ),
        sheet,
    ),
    "run-length code": (files(text=masks.encode(GREY[0] > 3000)), rle),
    "backup": (
        files(backup=zipped({archives.MANIFEST: json.dumps(_MANIFEST), archives.DUMP: "dump", "files/a/b": "c"})),
        backup,
    ),
    "frames.csv": (files(frames_csv=LISTING, a_png=_PICTURES["a.png"]), imported),
    "zip": (files(a_zip=zipped({"frames.csv": LISTING, **_PICTURES, "d.zip": zipped(_PICTURES)})), imported),
    **{name: (lambda folder, write=write: write(folder, MASK), imported) for name, write in EXAMPLES.items()},
    "ANALYZE image": (files(a_hdr=analyze_header(16, 12, 2, 4), a_img=GREY.astype(">i2").tobytes()), imported),
    "DICOM film": (dicom_file(GREY[0], "MONOCHROME1", 12, Modality="DX", PixelSpacing=[0.2, 0.1], **_WINDOW), imported),
    "DICOM cine": (dicom_file(COLOUR, syntax=uid.RLELossless, FrameTime=33.3), imported),
    "DICOM as JPEG-LS": (dicom_file(GREY, "MONOCHROME2", 12, syntax=uid.JPEGLSLossless), imported),
    "stills": (files(a_jpg=picture("JPEG"), b_tif=picture("TIFF", GREY[0]), c_png=picture("PNG")), imported),
    "video": (lambda folder: write_video(folder / "a.mp4", Clip(width=64, height=48), seconds=0.3), imported),
}
