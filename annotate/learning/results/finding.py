"""A stone finder's sensitivity against false alarms, and its patch scores."""

from typing import Any

from annotate.cases.models import Patient
from annotate.learning.models import ModelVersion
from annotate.learning.results import Headline, headline
from annotate.web.charts import Chart, Point, Series

PATCH_MEASURES = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "auc": "AUC",
}
_BASELINE = "Bright spots"


def headlines(scores: dict[str, Any]) -> list[Headline]:
    ours, theirs = scores["model"], scores["baseline"]
    rows = [headline("sensitivity at one false alarm per image", ours["sensitivity"], theirs["sensitivity"])]
    if ours["patches"]:
        rows.append(headline("patch F1", ours["patches"]["f1"], theirs["patches"]["f1"]))
    return rows


def context(version: ModelVersion) -> dict[str, Any]:
    splits = (Patient.Split.TEST, Patient.Split.VALIDATION)
    return {"measures": PATCH_MEASURES.values(), "tables": [_table(version, split) for split in splits]}


def _table(version: ModelVersion, split: Patient.Split) -> dict[str, Any]:
    if not (scores := version.scores[split]):
        return {"split": split}
    reports = {str(version): scores["model"], _BASELINE: scores["baseline"]}
    patches = {name: each["patches"] for name, each in reports.items() if each["patches"]}
    searches = [
        Series(name, list(map(_point, each["curve"])), dashed=name == _BASELINE) for name, each in reports.items()
    ]
    rocs = [
        Series(name, [Point(*at) for at in each["roc"]], dashed=name == _BASELINE) for name, each in patches.items()
    ]
    return {
        "split": split,
        "reports": reports,
        "model": scores["model"],
        "bones": scores["bones"],
        "patches": {name: [each[key] for key in PATCH_MEASURES] for name, each in patches.items()},
        "charts": [
            Chart("Stones found in whole images", "False alarms per image", "Sensitivity", searches, y_range=(0, 1)),
            Chart("ROC curve of patches", "1 - specificity", "Sensitivity", rocs, y_range=(0, 1)),
        ],
    }


def _point(rate: dict[str, Any]) -> Point:
    return Point(rate["false_alarms"], *(rate["sensitivity"][key] for key in ("value", "low", "high")))
