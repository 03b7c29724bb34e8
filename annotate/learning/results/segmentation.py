"""A segmenter's scores, its worst frames, and how it compares with the live one."""

from collections import defaultdict
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from annotate.cases.models import Patient
from annotate.learning.models import FrameScore, ModelVersion
from annotate.learning.results import Headline, headline
from annotate.web.charts import Chart, Point, Series
from mlcore import masks
from mlcore.evaluation import outlines
from mlcore.papillae.coverage import is_high

MEASURES = {"dice": "Dice", "iou": "IoU", "mean_iou": "Mean IoU", "precision": "Precision", "recall": "Recall"}


def headlines(scores: dict[str, Any]) -> list[Headline]:
    rows = [headline(f"{name} Dice", each["dice"], each["baseline_dice"]) for name, each in _scored(scores).items()]
    return sorted(rows, key=lambda row: -row["count"])


def context(version: ModelVersion) -> dict[str, Any]:
    tables = []
    for split in (Patient.Split.TEST, Patient.Split.VALIDATION):
        scored = _scored(version.scores[split])
        rows = [{**each, "name": name, "cells": list(map(each.get, MEASURES))} for name, each in scored.items()]
        tables.append({"split": split, "rows": rows, "has_scopes": any(row.get("scopes") for row in rows)})
        tables[-1]["coverage"] = [
            _coverage(name, each["coverage"], version.study.high_plaque_percent)
            for name, each in sorted(version.scores[split].items())
            if "coverage" in each
        ]
    return {"measures": MEASURES.values(), "tables": tables, "worst": worst(version), "against": against_live(version)}


def worst(version: ModelVersion) -> list[dict[str, Any]]:
    """Validation frames only: mending what test frames reveal would let them tune the next model."""
    labels = version.study.labels.in_bulk()
    rows = _standing(version).filter(masks__isnull=False).select_related("frame__patient").defer("frame__vector")
    found = []
    for row in sorted(rows.prefetch_related("revision__shapes"), key=lambda row: row.worst_dice):
        dices = {int(label): masks.dice(*pixels) for label, pixels in row.overlaps.items() if int(label) in labels}
        if not dices or dices[label := min(dices, key=dices.__getitem__)] == 1:
            continue
        shapes = [shape.mask for shape in row.revision.shapes.all() if shape.label_id == label]
        size = row.frame.height, row.frame.width
        found.append(
            {
                "frame": row.frame,
                "label": labels[label].name,
                "dice": dices[label],
                "traced": masks.union(shapes, *size),
                "predicted": (row.masks or {}).get(str(label)) or masks.union([], *size),
            }
        )
    return found


def against_live(version: ModelVersion) -> dict[str, Any] | None:
    """Dice for each label on the validation revisions that both were scored on. None for the live model itself."""
    live = ModelVersion.objects.filter(study=version.study_id, task=version.task, live=True).first()
    if live is None or live == version:
        return None
    by_revision: dict[tuple[UUID, int], dict[int, outlines.Overlaps]] = defaultdict(dict)
    for model, revision, patient, overlaps in _standing(version, live).values_list(
        "model", "revision", "frame__patient", "overlaps"
    ):
        by_revision[revision, patient][model] = {int(label): tuple(pixels) for label, pixels in overlaps.items()}
    shared = {key: both for key, both in sorted(by_revision.items()) if len(both) == 2}
    own, theirs = ([both[model.pk] for both in shared.values()] for model in (version, live))
    leads = outlines.leads(own, theirs, [patient for _, patient in shared])
    rows = [{"label": label.name, **leads[label.pk]} for label in version.study.labels.filter(pk__in=leads)]
    return {"live": live, "frames": len(shared), "labels": rows}


def _coverage(name: str, agreed: dict[str, Any], threshold: float) -> dict[str, Any]:
    """From what `mlcore.papillae.agreement` found."""
    pairs, highest = agreed["pairs"], max(map(max, agreed["pairs"]))
    series = [
        Series("Frames", [Point(*pair) for pair in pairs]),
        Series("Full agreement", [Point(0, 0), Point(highest, highest)], "#84929b", dashed=True),
    ]
    sizes = [size | {"words": _size_in_words(size["least"], size["most"])} for size in agreed["sizes"]]
    same_side = sum(is_high(traced, threshold) == is_high(predicted, threshold) for traced, predicted in pairs)
    return agreed | {
        "name": name,
        "sizes": sizes,
        "same_side": same_side if agreed["lesion"] == "plaque" else None,
        "chart": Chart(f"Coverage by {name}", f"Traced {name} (%)", f"Model's {name} (%)", series, "scatter"),
    }


def _size_in_words(least: float, most: float) -> str:
    return f"over {least:g}%" if most == 100 else f"{least:g} to {most:g}%"


def _scored(scores: dict[str, Any]) -> dict[str, Any]:
    return {name: each for name, each in scores.items() if each["dice"]}


def _standing(*versions: ModelVersion) -> QuerySet[FrameScore]:
    """Without frames that have since been hidden, or merged into a training patient."""
    return FrameScore.objects.filter(
        model__in=versions,
        frame__patient__split=Patient.Split.VALIDATION,
        frame__recording__confirmed_at__isnull=False,
    )
