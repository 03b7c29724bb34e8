"""What the labels have bought: accuracy, and the effort that a frame costs, against the labels spent."""

from collections import defaultdict
from typing import Any

from django.db import connection
from django.db.models import F, Q, Window
from django.db.models.functions import RowNumber

from annotate.cases.models import Patient
from annotate.learning import services
from annotate.learning.models import ModelVersion
from annotate.studies.models import Study
from annotate.tracing.models import Tracing
from annotate.web.charts import Chart, Point, Series
from mlcore import recipes

MOST_STRETCHES, FEWEST_IN_A_STRETCH = 20, 10
SPENT = "Approved frames"
Rows = list[dict[str, Any]]

# The ORM cannot group by a window function.
_EFFORT = """
SELECT max(max(spent)) OVER (PARTITION BY stretch) AS labels, prefilled, count(*) AS frames,
    percentile_cont(0.5) WITHIN GROUP (ORDER BY clicks) AS clicks,
    percentile_cont(0.5) WITHIN GROUP (ORDER BY active_ms) / 1000 AS seconds
FROM (
    SELECT *, (row_number() OVER (ORDER BY spent) - 1) / greatest(%s, (count(*) OVER () - 1) / %s + 1) AS stretch
    FROM ({}) AS numbered WHERE active_ms > 0
) AS timed
GROUP BY stretch, prefilled ORDER BY stretch, prefilled
"""


def accuracy(study: Study) -> Rows:
    """Each score of each model that has been live. A task's all come from one split, so that they can be compared."""
    versions = ModelVersion.objects.filter(study=study, has_been_live=True).select_related("study", "snapshot")
    by_task = defaultdict(list)
    for version in versions.order_by("snapshot__approved", "pk"):
        by_task[version.task].append(version)
    rows = []
    for task, of_task in by_task.items():
        split = Patient.Split.TEST if of_task[-1].main_scores(Patient.Split.TEST) else Patient.Split.VALIDATION
        for version in of_task:
            about = {"model": version.pk, "name": str(version), "task": task, "labels": version.snapshot.approved}
            rows += [score | about | {"url": version.get_absolute_url()} for score in version.main_scores(split)]
    return rows


def effort(study: Study) -> Rows:
    """Medians over stretches of approved tracings, in the order of submission. Imports add labels but no effort."""
    numbered = (
        Tracing.objects.ground_truth()
        .filter(study=study)
        .values("clicks", "active_ms", prefilled=~Q(prefill=[]))
        .annotate(spent=Window(RowNumber(), order_by=[F("submitted_at"), F("pk")]))
    )
    sql, parameters = numbered.query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(_EFFORT.format(sql), [FEWEST_IN_A_STRETCH, MOST_STRETCHES, *parameters])
        names = [column.name for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def accuracy_chart(rows: Rows, task: str, study: Study) -> Chart:
    rows = [row for row in rows if row["task"] == task]
    # Of several models with the same labels, the last.
    by_title: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    for row in rows:
        by_title[row["title"]][row["labels"]] = row
    series = [Series(title, list(map(_score_point, latest.values()))) for title, latest in by_title.items()]
    if len(by_title) == 1:
        [latest] = by_title.values()
        baselines = defaultdict(list)
        for spent, row in latest.items():
            for each in row.get("baselines", [{"title": "baseline", "value": row["baseline"]}]):
                if each["value"] is not None:
                    baselines[each["title"]].append(Point(spent, each["value"]))
        series += [Series(name, points, dashed=True) for name, points in baselines.items()]
    finds_stones = study.is_radiograph and task == recipes.SEGMENTATION
    measure = "Score" if finds_stones else services.MEASURES[task].capitalize()
    title = f"{ModelVersion.Task(task).label}, on {rows[0]['split']} patients" if rows else ""
    return Chart(title, SPENT, measure, series, y_range=(0, None) if task == recipes.CLICKS else (None, 1))


def effort_chart(rows: Rows, measure: str) -> Chart:
    series = [
        Series(name, [_effort_point(row, measure) for row in rows if row["prefilled"] == prefilled])
        for name, prefilled in (("with a pre-fill", True), ("with none", False))
    ]
    return Chart(f"{measure.capitalize()} per frame", SPENT, f"Median {measure}", series, y_range=(0, None))


def _score_point(row: dict[str, Any]) -> Point:
    note = f"{row['name']}, {row['patients']} patients. {row.get('shortfall', '')}".rstrip()
    return Point(row["labels"], row["value"], row["low"], row["high"], note, row["url"])


def _effort_point(row: dict[str, Any], measure: str) -> Point:
    return Point(row["labels"], row[measure], note=f"Frames: {row['frames']}")
