"""The measurements of `bench segment`. Each gives rows for a table, and none needs Django."""

import copy
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import psutil
import torch

from benchmarks.seeds import seeded
from benchmarks.sets import LABEL, Splits
from mlcore import devices, masks, recipes, synthetic
from mlcore.evaluation import outlines
from mlcore.evaluation.intervals import estimate
from mlcore.examples import LoadedShot, Shot, TracedFrame
from mlcore.sam import encoder, graphs
from mlcore.sam.decoder import Decoder, Prompt
from mlcore.sam.placement import Placement
from mlcore.segmentation import fast, glance
from mlcore.segmentation.pieces import regions

Row = dict[str, Any]
FINISH_LINE, LEAD = 0.85, 10
FEW = 20
_RUNG = 2**0.5
_PAPILLA_LABELS = ("papilla", "plaque", "plug")


@dataclass(frozen=True)
class Run:
    model: Any
    seconds: float
    processor_seconds: float
    peak_gb: float

    def row(self) -> Row:
        return {
            "steps": self.model.settings["steps"],
            "seconds": self.seconds,
            "processor seconds": self.processor_seconds,
            "peak GB": self.peak_gb,
            "on": torch.cuda.get_device_name() if devices.best().type == "cuda" else f"{torch.get_num_threads()} cores",
        }


def train(recipe: str, frames: Sequence[TracedFrame], **settings: object) -> Run:
    """Timed as in a study whose worker is warm and whose frames are embedded, but has never trained on them."""
    trainer, process, sizes = recipes.recipe(recipe).trainer, psutil.Process(), []
    if recipe in ("fast", "urosam"):
        for frame in frames:
            frame.shot.embedding()
    trainer.train(frames, seed=0, progress=lambda done, total: None, settings={**settings, "steps": 1})
    frames = [replace(frame, shot=_forgetful(frame.shot)) for frame in frames]
    glance.of_thumbnail.cache_clear()
    wall, processor = time.perf_counter(), time.process_time()
    model = trainer.train(
        frames, seed=0, progress=lambda done, total: sizes.append(process.memory_info().rss), settings=settings
    )
    return Run(model, time.perf_counter() - wall, time.process_time() - processor, max(sizes) / 1e9)


def _forgetful(shot: Any) -> Shot:
    """The shot with its embedding, but with nothing that an earlier training left with it."""
    twin = copy.copy(shot)
    twin._vectors = {}
    return twin


def scored(frames: Sequence[TracedFrame], predict: Callable[[TracedFrame], Mapping[int, str]]) -> Row:
    """Means over frames, with a 95% interval of the Dice over patients."""
    overlaps = [outlines.compare(frame, predict(frame))[LABEL] for frame in frames]
    dice = np.array([masks.dice(*each) for each in overlaps])
    traced, predicted, both = np.transpose(overlaps)
    interval = estimate(dice.tolist(), [frame.patient for frame in frames])
    return {
        "Dice": float(dice.mean()),
        "low": interval and interval["low"],
        "high": interval and interval["high"],
        "median": float(np.median(dice)),
        "worst": float(dice.min()),
        "IoU": float(np.mean(dice / (2 - dice))),
        "precision": float(np.mean(both / predicted.clip(1))),
        "recall": float(np.mean(both / traced.clip(1))),
    }


def accuracy(recipe: str, splits: Splits) -> list[Row]:
    run = train(recipe, splits["train"])
    return [{"model": recipe, **scored(splits["test"], _answers(run.model)), **run.row()}]


def average_mask(splits: Splits) -> list[Row]:
    usual = outlines.AverageMask(splits["train"])
    return [{"model": "average mask", **scored(splits["test"], lambda frame: usual.predict(frame.shot))}]


def from_few(splits: Splits) -> list[Row]:
    """The mean of three random choices of frames."""
    rows = []
    for seed in range(3):
        chosen = np.random.default_rng(seed).permutation(len(splits["train"]))[:FEW]
        run = train("fast", [splits["train"][index] for index in chosen])
        rows.append({"Dice": scored(splits["test"], _answers(run.model))["Dice"], "seconds": run.seconds})
    means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    return [{"model": f"fast, {FEW} labels", **run.row(), **means}]


def urosam_comparison(splits: Splits) -> list[Row]:
    """The paper's three. Its U-Net alone is also what `fast` gives without DINOv2."""
    run, variant = train("urosam", splits["train"]), splits["train"][0].shot.variant
    alone = fast.load(run.model.dump(), run.model.settings | {"dino": False})
    decoder = Decoder(graphs.decoder_graph(variant).read_bytes())

    def from_true_box(frame: TracedFrame) -> dict[int, str]:
        shot, size = frame.shot, (frame.shot.height, frame.shot.width)
        prompt = Prompt(box=masks.bounds(frame.masks[LABEL], *size))
        return {LABEL: masks.encode(next(decoder.masks(shot.embedding(), Placement(variant, shot.crop), prompt, size)))}

    return [
        {"model": f"urosam ({variant.name})", **scored(splits["test"], _answers(run.model)), **run.row()},
        {"model": f"U-Net alone ({variant.name})", **scored(splits["test"], _answers(alone))},
        {"model": f"SAM with true boxes ({variant.name})", **scored(splits["test"], from_true_box)},
    ]


def race(splits: Splits, *, to_the_end: bool) -> list[Row]:
    """Whole runs of growing length, each with its own schedule, until one reaches FINISH_LINE on validation patients.

    The slow recipe starts from the length at which it would lose by LEAD, and goes on from there only `to_the_end`.
    """
    frames, rows = splits["train"], []

    def reaches(recipe: str, steps: float) -> bool:
        run = train(recipe, frames, steps=round(steps))
        dice = scored(splits["validation"], _answers(run.model))["Dice"]
        rows.append({"model": recipe, "Dice": dice, "reached": dice >= FINISH_LINE, **run.row()})
        return dice >= FINISH_LINE

    if not any(reaches("fast", 25 * _RUNG**rung) for rung in range(11)):
        return rows
    allowed = LEAD * rows[-1]["seconds"]
    # The pace is taken on two frames, so that reading them does not count.
    steps = max(1.1 * allowed * 10 / train("unet-resnet34", frames[:2], steps=10).seconds, 10)
    if reaches("unet-resnet34", steps):
        while (steps := steps / _RUNG) >= 10 and reaches("unet-resnet34", steps):
            pass
    else:
        while (to_the_end or rows[-1]["seconds"] < allowed) and steps < 10_000:
            if reaches("unet-resnet34", steps := steps * _RUNG):
                break
    return [*rows, {"model": "embedding the frames", "seconds": _seconds_to_embed([each.shot for each in frames])}]


def papillae(recipe: str) -> list[Row]:
    """Trained on 60 generated papillae and scored on 30 others. A region is found when half of it is."""
    training, test = _papillae(range(60)), _papillae(range(1000, 1030))
    run = train(recipe, training)
    answers, rows = [run.model.predict(frame.shot).masks for frame in test], []
    for label, name in enumerate(_PAPILLA_LABELS):
        dice, found, true = [], [], []
        sizes: list[int] = []
        for frame, answer in zip(test, answers, strict=True):
            size = frame.shot.height, frame.shot.width
            traced, predicted = masks.decode(frame.masks[label], *size), masks.decode(answer[label], *size)
            dice.append(masks.dice(*outlines.compare(frame, answer)[label]))
            sizes.extend(np.bincount(regions(traced)[1].ravel())[1:])
            found.extend(_half_covered(traced, by=predicted))
            true.extend(_half_covered(predicted, by=traced))
        rows.append(
            {
                "model": recipe,
                "label": name,
                "Dice": float(np.mean(dice)),
                "regions": len(found),
                "median pixels": float(np.median(sizes)),
                "found": int(sum(found)),
                "false regions": len(true) - int(sum(true)),
            }
        )
    return rows


def _answers(model: Any) -> Callable[[TracedFrame], Mapping[int, str]]:
    return lambda frame: model.predict(frame.shot).masks


def _seconds_to_embed(shots: Sequence[Shot]) -> float:
    """From the first 20."""
    loaded, started = encoder.load(), time.perf_counter()
    count = sum(1 for _ in loaded.embed_many((shot.pixels, shot.crop) for shot in shots[:20]))
    return (time.perf_counter() - started) * len(shots) / count


def _papillae(seeds: range) -> list[TracedFrame]:
    frames = []
    for seed in map(seeded, seeds):
        scene = synthetic.scene(seed, "papilla", 480, 360)
        traced = {label: masks.encode(scene.mask(name)) for label, name in enumerate(_PAPILLA_LABELS)}
        frames.append(TracedFrame(LoadedShot(scene.picture), traced, seed))
    return frames


def _half_covered(mask: masks.Mask, *, by: masks.Mask) -> list[bool]:
    count, parts = regions(mask)
    return (2 * np.bincount(parts[by], minlength=count) >= np.bincount(parts.ravel()))[1:].tolist()
