"""A tuned decoder's clicks, beside the stock decoder's. Fewer is better."""

from typing import Any

from annotate.cases.models import Patient
from annotate.learning.models import ModelVersion
from annotate.learning.results import Headline, headline


def headlines(scores: dict[str, Any]) -> list[Headline]:
    return [headline("clicks to 0.90 IoU", scores["clicks"], scores["stock_clicks"])] if scores else []


def context(version: ModelVersion) -> dict[str, Any]:
    return {"tables": [(split, version.scores[split]) for split in (Patient.Split.TEST, Patient.Split.VALIDATION)]}
