"""Generated scenes written as the files that people import."""

import csv
from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image

from mlcore.synthetic.clips import Clip, Outline
from mlcore.synthetic.stones import KINDS
from mlcore.synthetic.tours import Tour

_SECONDS_BETWEEN_STILLS = 1.7


def write_video(path: Path, clip: Clip | Tour, seconds: float = 2, rate: int = 10) -> Path:
    """Write H.264, in which frame n shows `clip.at(n / rate)`. The clip's width and height must be even."""
    with av.open(path, "w") as container:
        stream = container.add_stream(
            "libx264", rate, {"preset": "superfast", "crf": "20", "threads": "1", "colorspace": "smpte170m"}
        )
        stream.width, stream.height, stream.pix_fmt = clip.width, clip.height, "yuv420p"
        for number in range(round(seconds * rate)):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(clip.at(number / rate).picture, "rgb24")))
        container.mux(stream.encode())
    return path


def write_dataset(
    folder: Path,
    patients: int = 6,
    frames: int = 2,
    *,
    kinds: Sequence[str] = KINDS[:3],
    width: int = 320,
    height: int = 240,
    outline: Outline = "round",
    seed: int = 0,
) -> Path:
    """Write `images/`, `masks/` and `frames.csv`, with `frames` stills for each patient. Patients take `kinds` in turn.

    A mask is 0 or 255, and shows the stone or the whole papilla.
    """
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    rows = [["file", "patient", "composition", "view"]]
    for patient in range(patients):
        clip = Clip(seed * 100_003 + patient, kinds[patient % len(kinds)], width, height, outline)
        code, is_stone = f"p{patient + 1:03}", clip.kind in KINDS
        for number in range(frames):
            name, scene = f"{code}_{number:02}.png", clip.at(number * _SECONDS_BETWEEN_STILLS)
            mask = scene.mask("stone" if is_stone else "papilla")
            Image.fromarray(scene.picture).save(folder / "images" / name, compress_level=1)
            Image.fromarray(mask.astype(np.uint8) * 255).save(folder / "masks" / name, compress_level=1)
            rows.append([name, code, *([clip.kind, clip.view] if is_stone else ["", ""])])
    with (folder / "frames.csv").open("w", newline="", encoding="utf-8") as table:
        csv.writer(table).writerows(rows)
    return folder
