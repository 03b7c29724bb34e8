"""What no real set at hand can show: bone masking, and stones over bone or below the cut, on generated films."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

import cv2
import numpy as np

from benchmarks.seeds import seeded
from mlcore import masks, recipes
from mlcore.examples import BONES, LoadedShot, TracedFrame
from mlcore.radiographs import finding
from mlcore.radiographs.models import with_only
from mlcore.radiographs.preparation import prepare
from mlcore.synthetic import films

Row = dict[str, Any]
_TRAINING, _TEST = 40, 20
_LABELS = dict(enumerate(films.LABELS, 1))
_PLACES: list[films.Place] = ["kidney", "ureter", "bone", "pelvis"]


def trained(recipe: str, settings: Mapping[str, object], frames: Sequence[TracedFrame]) -> tuple[Any, float]:
    """The model, and the seconds that it took."""
    trainer, started = recipes.recipe(recipe).trainer, time.perf_counter()
    model = trainer.train(frames, seed=0, progress=lambda done, total: None, settings=settings)
    return model, time.perf_counter() - started


def shot_of(made: films.Kub) -> LoadedShot:
    return LoadedShot(made.picture, film=made.film)


def generated(
    recipe: str, settings: Mapping[str, object], times: Callable[[Any], dict[str, float]] = lambda model: {}
) -> dict[str, Any]:
    """Each test film has one stone in each place."""
    model, seconds = trained(recipe, settings, [_frame(films.kub(seeded(seed)), seed) for seed in range(_TRAINING)])
    made = [films.kub(seeded(1000 + seed), places=_PLACES) for seed in range(_TEST)]
    frames = [_frame(each, patient) for patient, each in enumerate(made)]
    found = finding.found([finding.mark(frame, model.read) for frame in with_only(frames, stones=True)])
    figures: dict[str, list[float]] = defaultdict(list)
    for place, (is_found, _) in zip((place for each in made for place in _places(each)), found, strict=True):
        figures[f"found at 1: {place}"].append(is_found)
    for each, frame in zip(made, frames, strict=True):
        size, predicted = each.film.levels.shape, model.bones.predict(frame.shot).masks
        bones = {name: masks.decode(predicted[label], *size) for label, name in _LABELS.items() if name in BONES}
        for name, mask in bones.items():
            true = each.mask(name)
            figures[f"{name} Dice"].append(masks.dice(true.sum(), mask.sum(), (true & mask).sum()))
        kept = prepare(each.film.grey(), bones["spine"], bones["pelvis"], "clahe").kept
        figures["bone left after masking"].append(kept[each.mask("spine") | each.mask("pelvis")].mean())
    row = {"model": f"{recipe}, bones by {model.settings['bones']}", "seconds to train": seconds}
    return {"row": row | {name: fmean(values) for name, values in sorted(figures.items())}, "times": times(model)}


def _frame(made: films.Kub, patient: int) -> TracedFrame:
    traced = {label: masks.encode(made.mask(name)) for label, name in _LABELS.items()}
    return TracedFrame(shot_of(made), traced, patient, roles=_LABELS)


def _places(made: films.Kub) -> list[str]:
    """In the order in which the score numbers the stones."""
    count, regions = cv2.connectedComponents(made.mask().view(np.uint8))
    stones = [mask for name, mask in made.shapes if name == "stone"]
    places = {int(regions[mask].max()): place for mask, place in zip(stones, made.places, strict=True)}
    return [places[number] for number in range(1, count)]
