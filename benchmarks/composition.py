"""Every composition recipe, and three baselines, on the same repeated folds of whole patients."""

import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from typing import Any, cast

from benchmarks import composition_folds as folds
from benchmarks.composition_folds import Entry
from benchmarks.report import Report, at_least, at_most
from benchmarks.stages import stage
from mlcore import masks, synthetic
from mlcore.composition.settings import FEATURE_SETS
from mlcore.errors import Refusal
from mlcore.evaluation import classes
from mlcore.evaluation.intervals import Estimate
from mlcore.examples import Call, KnownStone

DEFAULT = "dino-colour"
_SHALLOW = ("svm", "adaboost", "bagging", "mlp", "random-forest", "xgboost")
_DEEP = ("alexnet", "vgg16", "inception-v3")
_UROSAM = "urosam-classifier"
_PAPERS = (*_SHALLOW, *_DEEP, _UROSAM)
_SEES_BACKGROUND = f"{_UROSAM}, background visible"
_VIEWS = ("surface", "section")
_DEEP_PATCHES, _ABLATION_TREES = 2, 100
Row = dict[str, Any]


def run(data: Path | None, full: bool) -> Report:
    with tempfile.TemporaryDirectory() as scratch:
        if data is None:
            folder = synthetic.write_dataset(Path(scratch, "generated"), patients=30, kinds=synthetic.KINDS)
        else:
            folder = data if (data / "frames.csv").is_file() else data / "stones"
        if not (folder / "frames.csv").is_file():
            raise Refusal(f"{data} needs images/, masks/ and frames.csv.")
        stones = folds.load(folder, Path(scratch, "embeddings"))
        predicted = stage("predicted masks", partial(_apart, folds.predict_masks, stones))
        results: dict[str, Any] = {}
        for entries in _plan(full):
            print(f"Cross-validating {entries[0].title}", file=sys.stderr)
            results |= stage(entries[0].title, partial(_apart, folds.measure, stones, predicted, entries))
    subsamples = f"{_DEEP_PATCHES} patches a frame for the deep networks, {_ABLATION_TREES} trees in the ablation"
    setting = {
        "set": f"{folder.name}: {len(stones)} stones of {len({stone.patient for stone in stones})} patients",
        "folds": f"{_repeats(full)} repeats of {folds.FOLDS}, grouped by patient; the last table has one repeat",
        "subsamples": "none" if full else subsamples,
        "predicted masks' Dice": _dice(stones, predicted),
    }
    found = compare(stones, results)
    return Report(found.targets, setting | found.figures)


def _plan(full: bool) -> list[list[Entry]]:
    """Entries that share features run together. A title with a colon is for a side table, and gets one repeat."""
    repeats = _repeats(full)
    plan = []
    for name in (DEFAULT, *_PAPERS):
        settings: dict[str, Any] = {"blank_background": True} if name == _UROSAM else {}
        if name in _DEEP and not full:
            settings["patches_per_frame"] = _DEEP_PATCHES
        entries = [Entry(name, name, repeats, settings)]
        if name in (_SHALLOW if full else ["svm"]):
            entries.append(Entry(f"{name}, searched", name, repeats, {"trials": 20 if full else 6}))
        if full or name in ("svm", "xgboost", DEFAULT):
            entries += [Entry(f"{view}: {name}", name, 1, settings | {"view": view}) for view in _VIEWS]
        if name == "random-forest":
            smaller = {} if full else {"trees": _ABLATION_TREES}
            entries += [Entry(f"features: {each}", name, 1, smaller | {"features": each}) for each in FEATURE_SETS]
            entries.append(Entry("balance: under-sample", name, 1, smaller | {"balance": "under-sample"}))
        if name == _UROSAM:
            entries.append(Entry(_SEES_BACKGROUND, name, repeats))
        if name == DEFAULT:
            entries.append(Entry(f"{name}, labels shuffled", name, repeats, is_shuffled=True))
        plan.append(entries)
    return [[Entry(folds.BASELINES, folds.BASELINES, repeats)], *plan]


def _repeats(full: bool) -> int:
    return 5 if full else 2


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _dice(stones: list[KnownStone], predicted: list[list[str]]) -> float:
    return fmean(
        masks.dice(*masks.overlap([true.counts], [counts], true.shot.height, true.shot.width))
        for stone, many in zip(stones, predicted, strict=True)
        for true, counts in zip(stone.sightings, many, strict=True)
    )


def compare(stones: list[KnownStone], results: dict[str, Any]) -> Report:
    main = {title: found for title, found in results.items() if ":" not in title}
    refused = {title: found["refusal"] for title, found in main.items() if "refusal" in found}
    rows = {title: _row(title, stones, found) for title, found in main.items() if title not in refused}
    papers = [title for title in rows if title.partition(",")[0] in _PAPERS and title != _SEES_BACKGROUND]
    if DEFAULT in refused or not papers:
        raise Refusal(refused.get(DEFAULT) or next(iter(refused.values())))
    best = max(papers, key=lambda title: rows[title]["stones"])
    calls = {title: [Call(*each) for each in main[title]["stones"]] for title in rows}
    tested = stones * (len(calls[DEFAULT]) // len(stones))
    report = classes.report(tested, calls[DEFAULT])
    assert report
    figures = {
        "best paper recipe, backgrounds blanked": best,
        "default is sure of": _shown(report["answered"]),
        "default is right when sure": _shown(report["accuracy_when_sure"]),
        "default's mean confidence": fmean(call.confidence for call in calls[DEFAULT]),
        **{f"{title} is unmeasured": why for title, why in refused.items()},
        "Share right, and costs": [rows.get(title, {"recipe": f"{title} (unmeasured)"}) for title in main],
        "The default's lead in stones right": [
            {"over": title, "lead": _shown(classes.lead(tested, calls[DEFAULT], calls[title]))}
            for title in (best, *(title for title in rows if title not in (*papers, DEFAULT)))
        ],
        "The default by class": [
            {"class": name, **{measure: _shown(each) for measure, each in _named(measures).items()}}
            for name, measures in {**report["by_class"], "weighted": report["weighted"]}.items()
        ],
        "One view alone, and the random forest's ablation": [
            _side_row(title, stones, found) for title, found in results.items() if title not in main
        ],
    }
    errors, theirs = (classes.hits(tested, calls[title]).count(False) for title in (DEFAULT, best))
    targets = [
        at_least("default: stones right", rows[DEFAULT]["stones"], 0.9),
        at_least("default: balanced accuracy", rows[DEFAULT]["balanced"], 0.85),
        at_most(
            "default: error rate, against half the best paper recipe's", errors / len(tested), theirs / len(tested) / 2
        ),
        at_most("default: seconds to train on cached features", main[DEFAULT]["fit"][0], 60),
    ]
    return Report(targets, figures)


def _row(title: str, stones: list[KnownStone], found: dict[str, Any]) -> Row:
    tested = stones * (len(found["stones"]) // len(stones))
    calls = {kind: [Call(*each) for each in found[kind]] for kind in ("stones", "frames", "predicted")}
    report = classes.report(tested, calls["stones"])
    assert report and report["accuracy"]
    scopes = classes.by_scope(tested, calls["stones"])
    return {
        "recipe": title,
        "stones": report["accuracy"]["value"],
        "95% interval": f"{report['accuracy']['low']:.2f} to {report['accuracy']['high']:.2f}",
        "balanced": _value(report["balanced_accuracy"]),
        "frames": fmean(classes.hits(classes.frames_of(tested), calls["frames"])),
        **{f"scope {scope}": _value(each) for scope, each in scopes.items()},
        "predicted masks": fmean(classes.hits(tested, calls["predicted"])),
        "COM+COD merged": _value(report["accuracy_with_oxalates_merged"]),
        "features s": round(found["features"][0], 1),
        "features CPU s": round(found["features"][1], 1),
        "fit s": round(found["fit"][0], 2),
        "fit CPU s": round(found["fit"][1], 2),
        "MB": round(found["megabytes"]),
    }


def _side_row(title: str, stones: list[KnownStone], found: dict[str, Any]) -> Row:
    kind = title.partition(":")[0]
    shown = [stone for stone in folds.in_view(stones, kind) if stone.sightings] if kind in _VIEWS else stones
    if "refusal" in found or not (report := classes.report(shown, [Call(*each) for each in found["stones"]])):
        return {"trial": f"{title} (unmeasured)"}
    weighted = {f"weighted {measure}": _value(each) for measure, each in _named(report["weighted"]).items()}
    return {"trial": title, "stones scored": len(shown), "right": _value(report["accuracy"]), **weighted}


def _named(measures: classes.Measures) -> dict[str, Estimate | None]:
    return cast(dict[str, Estimate | None], measures)


def _value(found: Estimate | None) -> float | None:
    return found["value"] if found else None


def _shown(found: Estimate | None) -> str:
    return f"{found['value']:.3f} ({found['low']:.2f} to {found['high']:.2f})" if found else "too few patients"
