"""How well, and how soon, each segmentation recipe outlines the frames of patients it has not seen."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import segmenting, sets
from benchmarks.report import Report, Target, at_least, at_most
from benchmarks.segmenting import FEW, FINISH_LINE, LEAD, Row
from benchmarks.stages import stage

_DICE_TARGETS = {
    "stones": {"fast": 0.97, f"fast, {FEW} labels": 0.96},
    "polyps": {"fast": 0.90, "thorough": 0.92},
}
_MOST_SECONDS, _MOST_GB = 180, 4
_RACE, _PAPILLAE = "polyps, race on validation patients", "generated papillae"


def run(data: Path | None, full: bool) -> Report:
    tables: dict[str, list[Row]] = {}
    for (table, part), measure in measurements(data, full).items():
        tables.setdefault(table, []).extend(stage(f"{table} {part}", measure))
    targets = [target for name, rows in tables.items() for target in _targets(name, rows)]
    figures: dict[str, Any] = dict(tables)
    if _RACE in tables:
        lead, more = _lead(tables[_RACE])
        targets.append(at_least(f"polyps: times sooner to a Dice of {FINISH_LINE} than unet-resnet34", lead, LEAD))
        figures |= more
    return Report(targets, figures)


def measurements(data: Path | None, full: bool) -> dict[tuple[str, str], Callable[[], list[Row]]]:
    """By table and part. `fast` comes first, so that its memory holds nothing of the others'."""
    named = [folder for name in _DICE_TARGETS if (folder := sets.find(data, name))]
    folders = {folder.name: folder for folder in named or ([data] if data else [])}
    loaded = {name: sets.load(folder) for name, folder in folders.items()}
    parts: dict[tuple[str, str], Callable[[], list[Row]]] = {}
    for name, splits in loaded.items():
        parts[name, "fast"] = partial(segmenting.accuracy, "fast", splits)
    for name, splits in loaded.items():
        parts[name, "few"] = partial(segmenting.from_few, splits)
        parts[name, "urosam"] = partial(segmenting.urosam_comparison, splits)
        parts[name, "average"] = partial(segmenting.average_mask, splits)
    parts[_PAPILLAE, "fast"] = partial(segmenting.papillae, "fast")
    if "polyps" in loaded:
        parts[_RACE, ""] = partial(segmenting.race, loaded["polyps"], to_the_end=full)
    if full:
        for name, splits in loaded.items():
            parts[name, "original"] = partial(segmenting.urosam_comparison, sets.load(folders[name], "sam-vit-b"))
            for recipe in ("unet-resnet34", "thorough"):
                parts[name, recipe] = partial(segmenting.accuracy, recipe, splits)
        for recipe in ("urosam", "unet-resnet34", "thorough"):
            parts[_PAPILLAE, recipe] = partial(segmenting.papillae, recipe)
    return parts


def _targets(name: str, rows: list[Row]) -> list[Target]:
    if name not in _DICE_TARGETS:
        return []
    by_model = {row["model"]: row for row in rows}
    wanted = _DICE_TARGETS[name].items()
    return [
        *(
            at_least(f"{name}: Dice of {each}", by_model[each]["Dice"], dice)
            for each, dice in wanted
            if each in by_model
        ),
        at_most(f"{name}: seconds to train fast", by_model["fast"]["seconds"], _MOST_SECONDS),
        at_most(f"{name}: GB to train fast", by_model["fast"]["peak GB"], _MOST_GB),
    ]


def _lead(rows: list[Row]) -> tuple[float, dict[str, Any]]:
    """If the slow recipe never arrived, its longest run gives a lower bound."""
    quick = [row["seconds"] for row in rows if row["model"] == "fast" and row["reached"]]
    if not quick:
        return 0, {}
    slow = [row for row in rows if row["model"] == "unet-resnet34"]
    arrivals = [row["seconds"] for row in slow if row["reached"]]
    seconds = min(arrivals) if arrivals else max(row["seconds"] for row in slow)
    return seconds / quick[0], {
        "the race's ratio is only a lower bound": not arrivals,
        "the race's ratio if fast must first embed every frame": seconds / (quick[0] + rows[-1]["seconds"]),
    }
