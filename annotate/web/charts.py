"""Charts as data. `parts/chart.html` shows one, on a page that loads the script and styles named "charts"."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    low: float | None = None
    high: float | None = None
    """With `low`, an interval, which a line shows as a band."""
    note: str = ""
    url: str = ""


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    colour: str = ""
    dashed: bool = False
    """In a scatter, this makes it a line of reference."""


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    y_title: str
    """An axis with no title is hidden."""
    series: Sequence[Series]
    kind: Literal["line", "scatter"] = "line"
    y_range: tuple[float | None, float | None] | None = None
    x_names: Sequence[str] = ()
    """The names of the categories that lie at 0, 1 and so on."""

    @property
    def is_empty(self) -> bool:
        return not any(each.points for each in self.series)

    @property
    def json(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))
