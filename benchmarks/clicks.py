"""Clicks to a good outline with the tuned decoder, beside the stock one and stock segment-anything ViT-B."""

import tempfile
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
from tqdm import tqdm

from benchmarks import sets
from benchmarks.clicks_baseline import StockSam
from benchmarks.report import Report, at_least
from benchmarks.seeds import seeded
from benchmarks.stages import stage
from mlcore import masks, recipes, synthetic
from mlcore.errors import Refusal
from mlcore.evaluation.clicks import answering, capped, clickable
from mlcore.evaluation.intervals import estimate
from mlcore.examples import TracedFrame
from mlcore.masks import Mask
from mlcore.sam import graphs, simulation, variants
from mlcore.sam.decoder import Decoder
from mlcore.sam.simulation import Answer

LABELS = 400
MOST_TEST_FRAMES = 100

Counts = dict[str, list[int]]
"""The clicks that each test frame needed, by the way of clicking."""


def run(data: Path | None, full: bool) -> Report:
    with tempfile.TemporaryDirectory() as scratch:
        named = [folder for name in ("polyps", "stones") if (folder := sets.find(data, name))]
        folders = named or [data or synthetic.write_dataset(Path(scratch, "generated"), 40, 2, seed=seeded())]
        reports = [_report(folder, full) for folder in folders]
    return Report(
        [target for report in reports for target in report.targets],
        {name: figure for report in reports for name, figure in report.figures.items()},
    )


def _report(folder: Path, full: bool) -> Report:
    name, (train, test) = folder.name, frames_of(folder, full)
    prefills = stage(f"{name} pre-fills", partial(prefilled, train, test))
    tuning = stage(f"{name} tuning", partial(tuned, train))
    ours = stage(f"{name} decoders", partial(compared, b64decode(tuning["graph"]), test, prefills))
    theirs = vit_b(name, test, full)
    counts: dict[str, Counts] = {"stock ViT-B": theirs, **ours["counts"]}
    targets = [
        at_least(
            f"{name}: times fewer clicks from {title} than ViT-B",
            # A pre-fill that is already good takes no click. If all are, one click in all bounds the ratio.
            sum(capped(theirs["empty"])) / max(1, sum(capped(counts["tuned"][way]))),
            target,
        )
        for way, title, target in (("empty", "an empty frame", 2.2), ("pre-fill", "the pre-fill", 3))
        if name != "stones"
    ]
    return Report(
        targets,
        {
            f"{name}: labels": len(train),
            **{f"{name}: {title}": figure for title, figure in (tuning["cost"] | ours["speed"]).items()},
            f"{name}: clicks to 0.90 IoU on {len(test)} test frames": _rows(counts, test),
        },
    )


def frames_of(folder: Path, full: bool) -> tuple[list[TracedFrame], list[TracedFrame]]:
    """The frames to learn from, and the test frames that show something, both shuffled."""
    splits, random = sets.load(folder), np.random.default_rng(0)
    train, test = ([each[i] for i in random.permutation(len(each))] for each in (splits["train"], splits["test"]))
    if not (test := [frame for frame in test if _truth(frame).any()]):
        raise Refusal(f"{folder} has no test patient with a mask.")
    return train[:LABELS], test if full else test[:MOST_TEST_FRAMES]


def prefilled(train: Sequence[TracedFrame], test: Sequence[TracedFrame]) -> list[str]:
    """What the default segmenter, trained on the same labels, draws on each test frame."""
    model = _trained("fast", train)
    return [model.predict(frame.shot).masks[sets.LABEL] for frame in test]


def tuned(train: Sequence[TracedFrame]) -> dict[str, Any]:
    """The graph, and what it cost. A frame's whole mask is one shape, here and in the counts."""
    shapes = clickable(replace(frame, shapes=list(frame.masks.items())) for frame in train)
    for shape in shapes:
        shape.shot.embedding()
    started, used = time.perf_counter(), time.process_time()
    model = _trained("tuned-clicks", shapes)
    cost = {
        "steps of tuning": model.settings["steps"],
        "seconds to tune": time.perf_counter() - started,
        "processor seconds to tune": time.process_time() - used,
    }
    return {"graph": b64encode(model.dump()).decode(), "cost": cost}


def compared(graph: bytes, test: Sequence[TracedFrame], prefills: list[str]) -> dict[str, Any]:
    stock = Decoder(graphs.decoder_graph(variants.variant()).read_bytes())
    decoders = {"stock SAM 2.1": stock, "tuned": Decoder(graph, [sets.LABEL])}
    rows: dict[str, list[dict[str, int]]] = {name: [] for name in decoders}
    times: dict[str, list[float]] = {name: [] for name in decoders}
    for index, (frame, prefill) in enumerate(zip(tqdm(test, desc="Clicking"), prefills, strict=True)):
        drawn = masks.decode(prefill, frame.shot.height, frame.shot.width)
        for name, decoder in decoders.items():
            answer = answering(decoder, frame.shot, sets.LABEL)
            rows[name].append(_count(answer, frame, index, {"empty": None, "pre-fill": drawn}))
            points, started = [simulation.next_click(_truth(frame), drawn)], time.perf_counter()
            answer(points, drawn)
            times[name].append(time.perf_counter() - started)
    speed = {"a tuned click's time over a stock one's": median(times["tuned"]) / median(times["stock SAM 2.1"])}
    return {"counts": {name: _columns(each) for name, each in rows.items()}, "speed": speed}


def vit_b(name: str, test: Sequence[TracedFrame], full: bool) -> Counts:
    def measure(index: int) -> dict[str, int]:
        return _count(StockSam(test[index].shot.pixels(), in_torch=full), test[index], index, {"empty": None})

    return _columns([stage(f"{name} ViT-B {i}", partial(measure, i)) for i in tqdm(range(len(test)), desc="ViT-B")])


def _trained(name: str, examples: Sequence[Any]) -> Any:
    with tqdm(desc=name) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        return recipes.recipe(name).trainer.train(examples, seed=0, progress=progress)


def _rows(counts: dict[str, Counts], frames: Sequence[TracedFrame]) -> list[dict[str, Any]]:
    """A frame that is never reached is a failure, and counts as the most clicks allowed."""
    rows = []
    for model, ways in counts.items():
        for way, needed in ways.items():
            found = estimate(capped(needed), [frame.patient for frame in frames])
            rows.append(
                {
                    "decoder": model,
                    "start": way,
                    "clicks": fmean(capped(needed)),
                    "95% interval": f"{found['low']:.2f} to {found['high']:.2f}" if found else "too few patients",
                    "failures": needed.count(simulation.FAILED),
                }
            )
    return rows


def _count(answer: Answer, frame: TracedFrame, seed: int, starts: dict[str, Mask | None]) -> dict[str, int]:
    truth = _truth(frame)
    return {
        name + manner: simulation.clicks_needed(simulation.trace(answer, truth, start, random))
        for name, start in starts.items()
        for manner, random in (("", None), (", jittered", np.random.default_rng(seed)))
    }


def _columns(rows: list[dict[str, int]]) -> Counts:
    return {way: [row[way] for row in rows] for way in rows[0]}


def _truth(frame: TracedFrame) -> Mask:
    return masks.decode(frame.masks[sets.LABEL], frame.shot.height, frame.shot.width)
