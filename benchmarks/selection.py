"""Whether chosen frames teach `fast` as much as twice as many random ones.

Each seed plays out a study on the training patients, whose masks are revealed as their frames are picked. Each
training is as long as a real retrain's, since a shorter one would understate what more labels give.
"""

import time
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import sets
from benchmarks.report import Report, Target, at_least
from benchmarks.selection_campaign import Campaigns
from benchmarks.stages import stage
from mlcore import selection
from mlcore.errors import Refusal
from mlcore.evaluation import intervals

SETS = ("polyp-sequences", "polyps")
RIVALS = ("random", "spread")
SEEDS = 5
BUDGETS = {False: (10, 20, 40), True: (10, 20, 40, 80)}
"""By whether the run is `--full`."""


def run(data: Path | None, full: bool) -> Report:
    if data is None:
        raise Refusal(f"Give --data: a set, or the folder that holds {' and '.join(SETS)}.")
    targets = []
    figures: dict[str, Any] = {"seeds": SEEDS}
    for folder in [found for name in SETS if (found := sets.find(data, name))] or [data]:
        target, more = _measure(folder, full)
        targets.append(target)
        figures |= {f"{folder.name}: {name}": value for name, value in more.items()}
    return Report(targets, figures)


def _measure(folder: Path, full: bool) -> tuple[Target, dict[str, Any]]:
    splits = sets.load(folder)
    training, unseen = splits["train"], {split: splits[split] for split in ("validation", "test")}
    budgets = [budget for budget in BUDGETS[full] if budget <= len(training)]
    if len(budgets) < 2 or len({frame.patient for frame in splits["test"]}) < intervals.FEWEST_PATIENTS:
        needs = f"{BUDGETS[full][1]} training frames and {intervals.FEWEST_PATIENTS} test patients"
        raise Refusal(f"{folder} needs {needs}.")
    campaigns = cache(lambda: Campaigns(training))

    def play(name: str, seed: int) -> dict[str, Any]:
        # The short form trains only the models that the target compares.
        spent = budgets if full else budgets[:-1] if name == selection.DEFAULT else budgets[1:]
        started, edge = time.process_time(), len(unseen["validation"])
        curve = campaigns().run(name, spent, seed, unseen["validation"] + unseen["test"])
        return {
            "budgets": spent,
            "validation": [dice[:edge] for dice in curve],
            "test": [dice[edge:] for dice in curve],
            "seconds": time.process_time() - started,
        }

    # These sets have no lab results, so composition has nothing to go on.
    others = [name for name, each in selection.STRATEGIES.items() if full and not each.needs_classifier]
    names = list(dict.fromkeys([selection.DEFAULT, *RIVALS, *others]))
    # With one frame a patient, spreading over patients draws the very frames that plain chance does.
    alias = {"spread": "random"} if len({frame.patient for frame in training}) == len(training) else {}
    played = {
        name: [
            stage(f"{folder.name} {alias.get(name, name)} {seed}", partial(play, name, seed)) for seed in range(SEEDS)
        ]
        for name in names
    }
    validation, test = (
        {
            (name, budget): np.array([each[split][place] for each in runs])
            for name, runs in played.items()
            for place, budget in enumerate(runs[0]["budgets"])
        }
        for split in unseen
    )
    patients = np.array([frame.patient for frame in unseen["test"]])
    curves = [
        {"strategy": name, "labels": budget, "validation": float(validation[name, budget].mean())}
        | interval(dice, patients, "test")
        for (name, budget), dice in test.items()
    ]
    leads = {
        (budget, rival, theirs): test[selection.DEFAULT, budget] - test[rival, theirs]
        for rival in RIVALS
        for budget in budgets
        for theirs in (budget, 2 * budget)
        if {(selection.DEFAULT, budget), (rival, theirs)} <= test.keys()
    }
    halved = {
        rival: interval(np.mean([leads[each, rival, 2 * each] for each in budgets[:-1]], 0), patients, "lead")
        for rival in RIVALS
    }
    figures = {
        "test patients": len(set(patients)),
        "Dice, with the test patients' 95% interval": curves,
        f"lead of {selection.DEFAULT} in test Dice": [
            {"labels": budget, "against": rival, "with labels": theirs} | interval(lead, patients, "lead")
            for (budget, rival, theirs), lead in leads.items()
        ],
        "lead with half the labels, over all budgets": [{"against": rival} | halved[rival] for rival in RIVALS],
        "processor seconds": sum(each["seconds"] for name in names if name not in alias for each in played[name]),
    }
    # A set of few patients can flatter either split by chance, so a saving must show in both.
    on_validation = np.mean([validation[selection.DEFAULT, n] - validation["random", 2 * n] for n in budgets[:-1]])
    title = f"{folder.name}: Dice with half the labels, minus random's, in the worse of validation and test"
    return at_least(title, min(halved["random"]["lead"], float(on_validation)), 0), figures


def interval(values: np.ndarray, patients: np.ndarray, name: str) -> dict[str, float]:
    """The mean of (seeds, frames) values, bootstrapped by drawing both seeds and whole patients."""
    seeds, weights = intervals.resampled(np.arange(len(values)), seed=1), intervals.resampled(patients)
    means = (seeds @ values * weights).sum(1) / weights.sum(1) / len(values)
    found = intervals.interval(means, patients, is_share=False)
    assert found
    return {name: found["value"], "low": found["low"], "high": found["high"]}
