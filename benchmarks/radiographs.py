"""Finding stones on the images of unseen patients: the default beside the KUB paper's method and a trivial baseline."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np

from benchmarks import sets
from benchmarks.radiographs_generated import Row, generated, shot_of, trained
from benchmarks.report import Report, at_least, at_most
from benchmarks.stages import stage
from mlcore import recipes
from mlcore.errors import Refusal
from mlcore.evaluation.intervals import Estimate
from mlcore.examples import STONE, LoadedShot, Shot, TracedFrame
from mlcore.radiographs import finding, spots
from mlcore.synthetic import films

DEFAULT, PAPER = "stone-finder", "kub-resnet50"
SHORT = {"epochs": 4, "input": 100, "learning_rate": 1e-3}
"""The paper's 50 epochs at 224 px take hours on a processor, and its rate of 1e-5 learns little in 4."""
_LARGE = 2000
_PATCH_MEASURES = ("accuracy", "sensitivity", "specificity", "precision", "f1", "auc")


def run(data: Path | None, full: bool) -> Report:
    if data is None:
        raise Refusal("Name a folder of images/, masks/ and frames.csv with --data.")
    splits = load(sets.find(data, "ct-stones") or data)
    test = splits["test"]
    papers: dict[str, Mapping[str, object]] = {f"{PAPER}, short schedule": SHORT}
    if full:
        papers |= {PAPER: {}, f"{PAPER}, equalised": {"contrast": "equalised"}}
    results = {DEFAULT: stage(DEFAULT, partial(measure, DEFAULT, {}, splits["train"], test))}
    for name, settings in papers.items():
        results[name] = stage(name, partial(measure, PAPER, settings, splits["train"], test))
    results["bright spots"] = stage("bright spots", lambda: {"report": scored(spots.bright_spots, test)})
    synthetic = stage("generated", partial(generated, DEFAULT, {}, _time_large))
    rows = [synthetic["row"]]
    if full:
        rows.append(stage("generated, paper", partial(generated, PAPER, {"bones": "mask-rcnn"}))["row"])

    ours = results[DEFAULT]["report"]
    times = results[DEFAULT]["seconds at 2000 px"] | synthetic["times"]
    return Report(
        [
            at_least("patch F1", ours["patches"]["f1"]["value"], 0.98),
            at_least("share of stones found at one false alarm per image", ours["sensitivity"]["value"], 0.9),
            at_most("seconds for a 2000 px image, the slowest way", max(times.values()), 2),
        ],
        {
            "test patients": len({frame.patient for frame in test}),
            "test images": len(test),
            "test stones": ours["sensitivity"]["count"],
            "short schedule": ", ".join(f"{name} {value:g}" for name, value in SHORT.items()),
            "stones found, by false alarms per image": [_search_row(name, each) for name, each in results.items()],
            "patches of 100 px": [_patch_row(name, each["report"]) for name, each in results.items()],
            "seconds for a 2000 px image": [{"read": way, "seconds": seconds} for way, seconds in times.items()],
            "generated films (synthetic)": rows,
        },
    )


def load(folder: Path) -> sets.Splits:
    splits = sets.load(folder)
    return {name: [replace(each, roles={sets.LABEL: STONE}) for each in frames] for name, frames in splits.items()}


def measure(
    recipe: str, settings: Mapping[str, object], training: Sequence[TracedFrame], test: Sequence[TracedFrame]
) -> dict[str, Any]:
    model, seconds = trained(recipe, settings, training)
    result: dict[str, Any] = {"report": scored(model.read, test), "seconds": seconds}
    if recipe == DEFAULT:
        picture = np.asarray(cv2.resize(test[0].shot.pixels(), (_LARGE, _LARGE)), np.uint8)
        result["seconds at 2000 px"] = {
            f"at {side} px, stones only": _seconds(_at_side(model, side), LoadedShot(picture))
            for side in (model.settings["side"], _LARGE)
        }
    return result


def scored(reader: finding.Reader, frames: Sequence[TracedFrame]) -> finding.FindingReport:
    report = finding.report([finding.mark(each, reader) for each in frames], is_baseline=reader is spots.bright_spots)
    if not (report and report["patches"]):
        raise Refusal("The set has too few test patients with a stone, or no patch without one.")
    return report


def _time_large(model: Any) -> dict[str, float]:
    """As a study of such films reads one, with SAM's embedding for the bones."""
    shot = shot_of(films.kub(0, _LARGE, _LARGE))
    return {f"at {spots.usual_side(shot)} px, with bones": _seconds(_at_side(model, spots.usual_side(shot)), shot)}


def _at_side(model: Any, side: int) -> Any:
    return recipes.recipe(DEFAULT).trainer.load(model.dump(), model.settings | {"side": side})


def _seconds(model: Any, shot: Shot) -> float:
    """The median of three, each on pixels that nothing has cached."""
    times = []
    for turn in range(3):
        fresh, started = LoadedShot(np.roll(shot.pixels(), 10 * turn, axis=1)), time.perf_counter()
        model.predict(fresh)
        times.append(time.perf_counter() - started)
    return median(times)


def _search_row(name: str, result: dict[str, Any]) -> Row:
    report = result["report"]
    curve = {each["false_alarms"]: each["sensitivity"] for each in report["curve"]}
    return {
        "model": name,
        **{f"at {rate:g}": curve[rate]["value"] for rate in finding.RATES},
        "95% at 1": _range(curve[1]),
        "pre-filled": report["prefilled"]["value"],
        "false pre-fills per image": report["false_prefills"]["value"],
        "seconds to train": result.get("seconds"),
    }


def _patch_row(name: str, report: dict[str, Any]) -> Row:
    scores = report["patches"]
    values = {measure: scores[measure] and scores[measure]["value"] for measure in _PATCH_MEASURES}
    return {"model": name, **values, "95% of f1": _range(scores["f1"])}


def _range(score: Estimate) -> str:
    return f"{score['low']:.3f} to {score['high']:.3f}"
