"""Cross-validates one composition recipe, in a process of its own so that its memory is its own."""

import csv
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from threading import Event, Thread
from typing import Any

import numpy as np
import psutil
from PIL import Image

from benchmarks.seeds import seeded
from benchmarks.sets import LABEL, FileShot
from mlcore import masks, recipes
from mlcore.composition.base import MIXED, deal
from mlcore.errors import Refusal
from mlcore.evaluation.classes import Caller, frames_of
from mlcore.examples import Call, KnownStone, Sighting, TracedFrame, Vector

FOLDS = 5
SEGMENTER_FRAMES = 20
BASELINES = "baselines"
_NO_STONE_FOUND = Call("", 0, False)


@dataclass(frozen=True)
class Entry:
    title: str
    recipe: str
    repeats: int
    settings: dict[str, Any] = field(default_factory=dict)
    is_shuffled: bool = False
    """A control: the training stones swap classes at random, so the score should be chance."""


class _Shot(FileShot):
    """Shares embeddings between processes, and counts the time spent on features."""

    spent = np.zeros(2)

    def __init__(self, path: Path, embeddings: Path) -> None:
        super().__init__(path)
        self._embeddings = embeddings

    @property
    def kept(self) -> Path:
        return self._embeddings / self.path.name

    def remembered(self, key: str, compute: Callable[[], Vector]) -> Vector:
        started = _clocks()
        vector = super().remembered(key, compute)
        _Shot.spent += _clocks() - started
        return vector


def load(folder: Path, embeddings: Path) -> list[KnownStone]:
    """A stone for each patient and composition, without the frames that show none."""
    with (folder / "frames.csv").open(encoding="utf-8-sig", newline="") as table:
        rows = [row for row in csv.DictReader(table) if row.get("composition")]
    if not rows:
        raise Refusal(f"The frames.csv of {folder} needs a composition column.")
    codes = sorted({row["patient"] for row in rows})
    seen: dict[tuple[str, str], list[tuple[Sighting, str]]] = {}
    for row in sorted(rows, key=lambda row: row["file"]):
        path = folder / "images" / row["file"]
        if (mask := np.asarray(Image.open(folder / "masks" / f"{path.stem}.png").convert("L")) > 0).any():
            sighting = Sighting(_Shot(path, embeddings), masks.encode(mask), row.get("view", ""))
            seen.setdefault((row["patient"], row["composition"]), []).append((sighting, row.get("scope", "")))
    return [
        KnownStone([sighting for sighting, _ in found], composition, codes.index(code), found[0][1])
        for (code, composition), found in seen.items()
    ]


def predict_masks(stones: list[KnownStone]) -> list[list[str]]:
    """Each frame's mask from a `fast` segmenter that learnt from a few frames of the other half of the patients."""
    halves, found = deal(stones, 2, seed=seeded()), {}
    for half in (0, 1):
        others = [stones[index] for index in np.random.default_rng(0).permutation(np.flatnonzero(halves != half))]
        traced = [
            TracedFrame(stone.sightings[0].shot, {LABEL: stone.sightings[0].counts}, stone.patient)
            for stone in others[:SEGMENTER_FRAMES]
        ]
        segmenter = recipes.recipe("fast").trainer.train(traced, seed=0, progress=lambda done, total: None)
        for index in np.flatnonzero(halves == half):
            found[index] = [segmenter.predict(each.shot).masks[LABEL] for each in stones[index].sightings]
    return [found[index] for index in sorted(found)]


def in_view(stones: Sequence[KnownStone], view: str) -> list[KnownStone]:
    """With only that view's sightings, which may leave a stone with none."""
    return [
        replace(stone, sightings=[each for each in stone.sightings if view in (MIXED, each.view)]) for stone in stones
    ]


def measure(stones: list[KnownStone], predicted: list[list[str]], entries: list[Entry]) -> dict[str, Any]:
    """For each entry its calls and costs, or why it was refused. The entries share their cached features."""
    outlined = [_outlined(stone, counts) for stone, counts in zip(stones, predicted, strict=True)]
    results: dict[str, Any] = {}
    for entry in entries:
        try:
            with _peak_memory() as peak:
                found = _cross_validate(stones, outlined, entry)
        except Refusal as refusal:
            results[entry.title] = {"refusal": str(refusal)}
        else:
            results |= {title: each | {"megabytes": peak[0] / 1e6} for title, each in found.items()}
    return results


def _cross_validate(stones: list[KnownStone], outlined: list[KnownStone], entry: Entry) -> dict[str, Any]:
    """Calls are in the order of the stones that show the view, once for each repeat."""
    view = entry.settings.get("view", MIXED)
    shown, outlined = in_view(stones, view), in_view(outlined, view)
    calls: dict[str, dict[tuple[int, int], dict[str, list[Call]]]] = {}
    fits, features = [], np.zeros(2)
    for repeat in range(entry.repeats):
        dealt = deal(stones, FOLDS, seed=seeded(repeat))
        for fold in np.unique(dealt):
            started, spent = _clocks(), _Shot.spent.copy()
            callers = _train([stones[index] for index in np.flatnonzero(dealt != fold)], entry, repeat)
            fits.append(_clocks() - started - (_Shot.spent - spent))
            features += _Shot.spent - spent
            for index in (each for each in np.flatnonzero(dealt == fold) if shown[each].sightings):
                for title, caller in callers.items():
                    calls.setdefault(title, {})[repeat, int(index)] = {
                        "stones": [caller(shown[index])],
                        "frames": [caller(frame) for frame in frames_of([shown[index]])],
                        "predicted": [caller(outlined[index]) if outlined[index].sightings else _NO_STONE_FOUND],
                    }
    costs = {"features": features.tolist(), "fit": np.median(fits, axis=0).tolist()}
    return {
        title: costs
        | {
            kind: [astuple(call) for key in sorted(made) for call in made[key][kind]]
            for kind in ("stones", "frames", "predicted")
        }
        for title, made in calls.items()
    }


def _train(stones: list[KnownStone], entry: Entry, seed: int) -> dict[str, Caller]:
    if entry.is_shuffled:
        names = np.random.default_rng(seed).permutation([stone.composition for stone in stones]).tolist()
        stones = [replace(stone, composition=name) for stone, name in zip(stones, names, strict=True)]
    if entry.recipe == BASELINES:
        from mlcore.composition import baselines

        trained = baselines.train(stones, seed=seed, progress=lambda done, total: None)
        return {baselines.TITLES[name]: caller for name, caller in trained.items()}
    trainer = recipes.recipe(entry.recipe).trainer
    model = trainer.train(stones, seed=seed, progress=lambda done, total: None, settings=entry.settings)
    return {entry.title: lambda stone: model.predict(stone.sightings)}


def _outlined(stone: KnownStone, predicted: list[str]) -> KnownStone:
    found = [each._replace(counts=counts) for each, counts in zip(stone.sightings, predicted, strict=True)]
    return replace(
        stone, sightings=[each for each in found if masks.area(each.counts, each.shot.height, each.shot.width)]
    )


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


@contextmanager
def _peak_memory() -> Iterator[list[int]]:
    process, peak, finished = psutil.Process(), [0], Event()

    def watch() -> None:
        while not finished.wait(0.1):
            peak[0] = max(peak[0], process.memory_info().rss)

    Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        finished.set()
