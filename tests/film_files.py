"""Generated radiographs as files."""

import csv
from pathlib import Path
from typing import Any

import pydicom
from PIL import Image
from pydicom import uid

from mlcore import masks
from mlcore.synthetic.films import BITS, LABELS, Kub, kub


def write_dicom(path: Path, made: Kub, *, inverted: bool = False, **tags: Any) -> Path:
    """As a 12-bit DX image: MONOCHROME1 if `inverted`. `tags` are set last."""
    levels, (black, white) = made.film.levels, made.film.window
    if inverted:
        levels, black, white = 2**BITS - 1 - levels, 2**BITS - 1 - white, 2**BITS - 1 - black
    header = pydicom.Dataset()
    header.set_pixel_data(levels, "MONOCHROME1" if inverted else "MONOCHROME2", BITS, generate_instance_uid=False)
    header.SOPClassUID, header.SOPInstanceUID = uid.DigitalXRayImageStorageForPresentation, "2.25.1"
    header.Modality, header.BodyPartExamined, header.PixelSpacing = "DX", "ABDOMEN", list(made.spacing[::-1])
    header.WindowCenter, header.WindowWidth = (black + white + 1) / 2, white - black + 1
    for name, value in tags.items():
        setattr(header, name, value)
    header.save_as(path, enforce_file_format=True)
    return path


def write_films(folder: Path, patients: int = 6, *, width: int = 512, height: int = 640, seed: int = 0) -> Path:
    """Write `images/` (DICOM), `masks/` (1 for stone, 2 for spine, 3 for pelvis), `labels.csv` and `frames.csv`."""
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    rows: list[Any] = [["file", "patient"]]
    for patient in range(patients):
        code, made = f"p{patient + 1:03}", kub(seed * 100_003 + patient, width, height)
        write_dicom(folder / "images" / f"{code}.dcm", made)
        layers = [(order, LABELS.index(label) + 1, mask) for order, (label, mask) in enumerate(made.shapes)]
        Image.fromarray(masks.flatten(layers, height, width)).save(folder / "masks" / f"{code}.png", compress_level=1)
        rows.append([f"{code}.dcm", code])
    for name, lines in {"frames.csv": rows, "labels.csv": [("index", "name"), *enumerate(LABELS, 1)]}.items():
        with (folder / name).open("w", newline="", encoding="utf-8") as table:
            csv.writer(table).writerows(lines)
    return folder
