"""A folder of images/, masks/ and frames.csv as examples for mlcore, split by patient. Nothing here needs Django."""

import csv
import tempfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.seeds import seeded
from mlcore import masks
from mlcore.errors import Refusal
from mlcore.examples import TracedFrame, Vector
from mlcore.masks import Picture
from mlcore.media.film import Grey, grey_of
from mlcore.sam import encoder, variants
from mlcore.sam.embedding import Embedding

LABEL = 1
Splits = dict[str, list[TracedFrame]]


class FileShot:
    """A picture on disk. Its embedding is kept on disk too, as a study's are."""

    def __init__(self, path: Path, variant: str = variants.DEFAULT) -> None:
        self.path, self.variant = path, variants.variant(variant)
        with Image.open(path) as picture:
            self.width, self.height = picture.size
        self.crop = (0, 0, self.width, self.height)
        self._vectors: dict[str, Vector] = {}

    @property
    def kept(self) -> Path:
        return Path(_scratch().name, self.variant.name, *self.path.resolve().parts[1:])

    def pixels(self) -> Picture:
        return np.asarray(Image.open(self.path).convert("RGB"))

    def grey(self) -> Grey:
        return grey_of(self.pixels())

    def embedding(self) -> Embedding:
        if not (kept := self.kept).exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(encoder.load(self.variant.name).embed(self.pixels(), self.crop).to_bytes())
        return Embedding.from_bytes(kept.read_bytes())

    def remembered(self, key: str, compute: Callable[[], Vector]) -> Vector:
        if key not in self._vectors:
            self._vectors[key] = compute()
        return self._vectors[key]


def find(data: Path | None, name: str) -> Path | None:
    """The set of this name, whether `data` is that set or the folder that holds it."""
    for folder in (data / name, data) if data else ():
        if folder.name == name and (folder / "frames.csv").is_file():
            return folder
    return None


def load(folder: Path, variant: str = variants.DEFAULT) -> Splits:
    """Train, validation and test frames, in file order, from 70, 15 and 15% of the patients."""
    if not (folder / "frames.csv").is_file():
        raise Refusal(f"{folder} needs images/, masks/ and frames.csv.")
    with (folder / "frames.csv").open(encoding="utf-8-sig", newline="") as table:
        rows = sorted((row["file"], row["patient"]) for row in csv.DictReader(table))
    codes = sorted({code for _, code in rows})
    numbers = dict(zip(codes, np.random.default_rng(seeded()).permutation(len(codes)).tolist(), strict=True))
    splits: Splits = {"train": [], "validation": [], "test": []}
    for file, code in rows:
        path, share = folder / "images" / file, numbers[code] / len(codes)
        traced = np.asarray(Image.open(folder / "masks" / f"{path.stem}.png").convert("L")) > 0
        split = "train" if share < 0.7 else "validation" if share < 0.85 else "test"
        splits[split].append(TracedFrame(FileShot(path, variant), {LABEL: masks.encode(traced)}, numbers[code]))
    return splits


@lru_cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="lithotrace-embeddings-")
