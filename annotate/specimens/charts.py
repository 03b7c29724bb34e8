"""The vote over time, and the map of stones."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from django.urls import reverse

from annotate.specimens.models import MapPoint
from annotate.web.charts import Chart, Point, Series

COLOURINGS: dict[str, Callable[[MapPoint], str]] = {
    "class": lambda point: point.composition,
    "scope": lambda point: point.specimen.procedure.scope or "Not stated",
    "split": lambda point: point.specimen.procedure.patient.split,
}


def vote(votes: Sequence[dict[str, Any]], places: Sequence[float], x_title: str) -> Chart:
    """Each class's chance from all the frames so far."""
    series = [
        Series(
            name, [Point(x, round(each["so_far"]["chances"][name], 4)) for x, each in zip(places, votes, strict=True)]
        )
        for name in sorted(votes[0]["so_far"]["chances"] if votes else ())
    ]
    return Chart("The vote over time", x_title, "Chance so far", series, y_range=(0, 1))


def stone_map(points: Sequence[MapPoint], slug: str, colouring: str) -> Chart:
    groups = defaultdict(list)
    for point in points:
        note = f"{point.specimen.procedure.patient.code}, frame {point.frame_id}"
        url = reverse("frame", args=[slug, point.frame_id])
        groups[COLOURINGS[colouring](point)].append(Point(round(point.x, 3), round(point.y, 3), note=note, url=url))
    return Chart("The map of stones", "", "", [Series(name, groups[name]) for name in sorted(groups)], "scatter")
