"""What every writer takes: a study's labels and a stream of traced frames.

A format is a module with `TITLE`, `LAYOUT` and `write(folder, labels, frames)`, which returns what the format could not
hold. Pictures and the tables that every export carries are not its business.
"""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

Losses = Counter[str]
"""A sentence for each kind of loss, with the number of frames that it touched."""


class Label(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    colour: str
    order: int


class Outline(NamedTuple):
    label: Label
    mask: str
    view: str = ""


@dataclass(frozen=True)
class TracedFrame:
    stem: str
    height: int
    width: int
    shapes: list[Outline]
    unknown: list[Label]
    """The labels that were not fully traced."""
    split: str

    @property
    def file(self) -> str:
        return f"{self.stem}.png"


def join_names(names: Iterable[str]) -> str:
    """Several labels in one cell of frames.csv."""
    cell = io.StringIO()
    csv.writer(cell, delimiter=";", lineterminator="").writerow(names)
    return cell.getvalue()


def split_names(cell: str) -> frozenset[str]:
    return frozenset(name.strip() for row in csv.reader(cell.splitlines(), delimiter=";") for name in row) - {""}
