"""Whether chosen frames teach `fast` as much as twice as many random ones.

Each seed plays out a study on the training patients, whose masks are revealed as their frames are picked. Every
training takes the same number of steps, so that only the labels differ.
"""

import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import sets
from benchmarks.report import Report, Target, at_least
from benchmarks.selection_campaign import Campaigns
from benchmarks.stages import stage
from mlcore import selection
from mlcore.errors import Refusal
from mlcore.evaluation.intervals import FEWEST_PATIENTS

SETS = ("polyp-sequences", "polyps")
SEEDS = 5
BUDGETS = {False: (10, 20, 40), True: (10, 20, 40, 80)}
STEPS = {False: 100, True: 200}
"""Both by whether the run is `--full`."""
_RESAMPLES = 2000


def run(data: Path | None, full: bool) -> Report:
    if data is None:
        raise Refusal(f"Give --data: a set, or the folder that holds {' and '.join(SETS)}.")
    targets, figures = [], {"seeds": SEEDS, "steps of each training": STEPS[full]}
    for folder in [found for name in SETS if (found := sets.find(data, name))] or [data]:
        target, more = _measure(folder, full)
        targets.append(target)
        figures |= {f"{folder.name}: {name}": value for name, value in more.items()}
    return Report(targets, figures)


def _measure(folder: Path, full: bool) -> tuple[Target, dict[str, Any]]:
    splits = sets.load(folder)
    training, unseen = splits["train"], {split: splits[split] for split in ("validation", "test")}
    budgets = [budget for budget in BUDGETS[full] if budget <= len(training)]
    if len(budgets) < 2 or len({frame.patient for frame in splits["test"]}) < FEWEST_PATIENTS:
        raise Refusal(f"{folder} needs {BUDGETS[full][1]} training frames and {FEWEST_PATIENTS} test patients.")
    campaigns = cache(lambda: Campaigns(training, {"steps": STEPS[full]}))

    def play(name: str, seed: int) -> dict[str, Any]:
        started, edge = time.process_time(), len(unseen["validation"])
        curve = np.array(campaigns().run(name, budgets, seed, unseen["validation"] + unseen["test"]))
        seconds = time.process_time() - started
        return {"validation": curve[:, :edge].tolist(), "test": curve[:, edge:].tolist(), "seconds": seconds}

    # These sets have no lab results, so composition has nothing to go on.
    others = [name for name, each in selection.STRATEGIES.items() if full and not each.needs_classifier]
    names = list(dict.fromkeys([selection.DEFAULT, "random", "spread", *others]))
    # With one frame a patient, spreading over patients draws the very frames that plain chance does.
    alias = {"spread": "random"} if len({frame.patient for frame in training}) == len(training) else {}
    played = {
        name: [
            stage(f"{folder.name} {alias.get(name, name)} {seed}", lambda: play(name, seed))  # noqa: B023
            for seed in range(SEEDS)
        ]
        for name in names
    }
    dice = {name: {split: np.array([each[split] for each in played[name]]) for split in unseen} for name in names}
    patients = np.array([frame.patient for frame in splits["test"]])
    curves = [
        {"strategy": name, "labels": budget, "validation": float(dice[name]["validation"][:, place].mean())}
        | interval(dice[name]["test"][:, place], patients, "test")
        for name in names
        for place, budget in enumerate(budgets)
    ]
    ours = dice[selection.DEFAULT]["test"]
    leads = [
        {"labels": budgets[place], "against": rival, "with labels": budgets[theirs]}
        | interval(ours[:, place] - dice[rival]["test"][:, theirs], patients, "lead")
        for rival in ("random", "spread")
        for doubled in (0, 1)
        for place, theirs in enumerate(range(doubled, len(budgets)))
    ]
    halved = (ours[:, :-1] - dice["random"]["test"][:, 1:]).mean(1)
    overall = interval(halved, patients, "lead")
    figures = {
        "test patients": len(set(patients)),
        "Dice, with the test patients' 95% interval": curves,
        f"lead of {selection.DEFAULT} in test Dice": leads,
        "lead with half of random's labels, over all budgets": [overall],
        "processor seconds": sum(each["seconds"] for name in names if name not in alias for each in played[name]),
    }
    return at_least(f"{folder.name}: Dice with half the labels, minus random's", overall["lead"], 0), figures


def interval(values: np.ndarray, patients: np.ndarray, name: str) -> dict[str, float]:
    """The mean of (seeds, frames) values, bootstrapped by drawing both seeds and whole patients."""
    random, owners = np.random.default_rng(0), np.unique(patients, return_inverse=True)[1]
    seeds, people = (random.multinomial(size, [1 / size] * size, _RESAMPLES) for size in (len(values), max(owners) + 1))
    weights = people[:, owners]
    means = (seeds @ values * weights).sum(1) / weights.sum(1) / len(values)
    low, high = np.quantile(means, [0.025, 0.975])
    return {name: float(values.mean()), "low": float(low), "high": float(high)}
