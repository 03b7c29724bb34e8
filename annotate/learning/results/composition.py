"""A classifier's scores, each with the three baselines beside it."""

from collections.abc import Callable, Mapping
from math import ceil
from typing import Any

from django.template.defaultfilters import pluralize
from django.utils.text import get_text_list

from annotate.cases.models import Patient
from annotate.learning import results
from annotate.learning.models import ModelVersion
from annotate.learning.results import Headline
from mlcore.composition.settings import BASELINES
from mlcore.evaluation.intervals import Estimate

_OVERALL = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy"}
_MEASURES = {"precision": "precision", "recall": "recall", "f1": "F1", "auc": "AUC"}
_SHADES = 4
Level = Mapping[str, Any]
"""An `mlcore.evaluation.classes.Level`."""


def headlines(scores: dict[str, Any]) -> list[Headline]:
    return [found] if (found := headline(scores["specimen"])) else []


def headline(level: Level) -> Headline | None:
    """Its `baseline` is the strongest of its `baselines`. `shortfall` names those that it does not clearly beat."""
    if not level["model"]:
        return None
    found, *rivals = _figures(level, lambda report: report["accuracy"])
    assert found
    strongest = max(filter(None, rivals), key=lambda each: each["value"])
    listed = [
        {"title": title, "value": each and each["value"]}
        for title, each in zip(BASELINES.values(), rivals, strict=True)
    ]
    return results.headline("accuracy", found, strongest) | {"baselines": listed, "shortfall": _shortfall(level)}


def context(version: ModelVersion) -> dict[str, Any]:
    splits = (Patient.Split.TEST, Patient.Split.VALIDATION)
    return {
        "baseline_titles": list(BASELINES.values()),
        "levels_by_split": [
            (split, [_tables(unit, version.scores[split][unit]) for unit in ("specimen", "frame")])
            if version.main_scores(split)
            else (split, [])
            for split in splits
        ],
    }


def matrix(report: Mapping[str, Any]) -> dict[str, Any]:
    """A confusion matrix whose cells are shaded by their share of the row."""
    rows = []
    for name, counts in zip(report["classes"], report["confusion"], strict=True):
        shades = [ceil(_SHADES * count / (sum(counts) or 1)) for count in counts]
        rows.append((name, list(zip(counts, shades, (name == other for other in report["classes"]), strict=True))))
    return {"classes": report["classes"], "rows": rows}


def _shortfall(level: Level) -> str:
    rivals = [(title, level["baselines"][name]) for name, title in BASELINES.items() if name in level["baselines"]]
    gaps = {title.replace(" ", "-"): each["lead"]["value"] for title, each in rivals if not each["is_beaten"]}
    sentences = {
        "The model does not beat {}.": [title for title, gap in gaps.items() if gap <= 0],
        "The lead over {} could be chance.": [title for title, gap in gaps.items() if gap > 0],
    }
    return " ".join(
        sentence.format(f"the {get_text_list(list(titles), 'and')} baseline{pluralize(titles)}")
        for sentence, titles in sentences.items()
        if titles
    )


def _figures(level: Level, pick: Callable[[Any], Estimate | None]) -> list[Estimate | None]:
    """The model's, then each baseline's."""
    reports = [level["model"], *(level["baselines"].get(name, {}).get("report") for name in BASELINES)]
    return [report and pick(report) for report in reports]


def _row(title: str, figures: list[Estimate | None]) -> dict[str, Any]:
    own, *rivals = figures
    is_matched = own and any(each and each["value"] >= own["value"] for each in rivals)
    return {"title": title, "own": own, "rivals": rivals, "is_matched": is_matched}


def _tables(unit: str, level: Level) -> dict[str, Any]:
    def row(title: str, *path: str) -> dict[str, Any]:
        def pick(found: Any) -> Estimate | None:
            for key in path:
                found = found and found.get(key)
            return found

        return _row(title, _figures(level, pick))

    report = level["model"]
    rows = [row(title, key) for key, title in _OVERALL.items()]
    rows += [row(f"Weighted {title}", "weighted", key) for key, title in _MEASURES.items()]
    rows += [row("Accuracy, with COM and COD as one", "accuracy_with_oxalates_merged")]
    rows += [row("Accuracy when sure", "accuracy_when_sure")]
    rows += [
        _row(f"Accuracy on scope {scope}", [found.get(name) for name in ("model", *BASELINES)])
        for scope, found in sorted(level["scopes"].items())
    ]
    return {
        "unit": unit,
        "score": headline(level),
        "answered": report["answered"],
        "rows": [each for each in rows if each["own"]],
        "classes": [
            (name, sum(counts), [row(title, "by_class", name, key) for key, title in _MEASURES.items()])
            for name, counts in zip(report["classes"], report["confusion"], strict=True)
        ],
        "matrix": matrix(report),
    }
