"""Turns the rows that a sheet has for one specimen into its result."""

import datetime
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from mlcore.errors import Refusal
from mlcore.labs import redcap, values
from mlcore.labs.columns import SHARE_ROLES, Column, paired
from mlcore.labs.components import covers
from mlcore.labs.composition import LAYERS, Composition, Part, compose
from mlcore.labs.daudon import PLACES, parse_types
from mlcore.labs.reports import parse_report
from mlcore.tables import Row, Table, as_code, column_key

MAX_CODE = 64
MAX_NAME = 80  # of a lab, method or scope

_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "median", "summe", "gesamt", "moyenne"}
_RANKS = {"major": "main|major|primary|principal|majoritaire", "minor": "minor|secondary|tertiary|secondaire"}


@dataclass
class Entry:
    """What a sheet says of one specimen. It may give a case's details and no result."""

    row: int
    patient: str
    procedure: str
    specimen: str
    composition: Composition | None = None
    text: str = ""
    lab: str = ""
    method: str = ""
    reported_on: datetime.date | None = None
    details: dict[str, float | str] = field(default_factory=dict)


class EntryReader:
    def __init__(self, table: Table, columns: list[Column], date_order: str) -> None:
        self.columns, self.instances = columns, redcap.instance_columns(table)
        self.rows = [Row(row.number, ["" if values.is_missing(c) else c for c in row.cells]) for row in table.rows]
        self.places: dict[str, list[int]] = defaultdict(list)
        for place, column in enumerate(columns):
            self.places[column.role].append(place)
        self.shares = [(place, column.role) for place, column in enumerate(columns) if column.role in SHARE_ROLES]
        self.pairs = paired(columns)
        self.strays = [place for place in self.places[""] if _is_headed_as_share(columns[place])]
        self.date_order = date_order or values.date_order(self.cell(row, "date") for row in self.rows)
        amounts = [place for place, _ in self.shares] + self.places["percent"]
        numbers = {row.cells[place] for row in self.rows for place in amounts if re.search(r"\d", row.cells[place])}
        # A whole sheet with no number above 1 holds ticks or fractions.
        self.ticks = numbers <= {"0", "1"}
        self.fractions = all(re.fullmatch(r"0|0?[.,]\d+|1([.,]0+)?", number) for number in numbers)
        self.parse_report = lru_cache(maxsize=1024)(parse_report)

    def cell(self, row: Row, role: str) -> str:
        return row.cells[self.places[role][0]] if self.places[role] else ""

    def specimens(self) -> dict[tuple[str, str, str], list[Row]]:
        groups = defaultdict(list)
        for row in self.rows:
            patient, procedure, specimen = (
                as_code(self.cell(row, role)) for role in ("patient", "procedure", "specimen")
            )
            if column_key(patient) in _SUMMARIES or (not patient and any(map(_is_unit, row.cells))):
                continue
            instance = " ".join(filter(None, (row.cells[place] for place in self.instances)))
            key = patient, procedure, specimen or instance
            groups[key if patient else ("", "", str(row.number))].append(row)
        return groups

    def entry(self, key: tuple[str, str, str], rows: list[Row]) -> Entry:
        entry = Entry(rows[0].number, *key)
        entry.composition, entry.text = self._composition(rows)
        for name in values.MEASURES:
            if cell := self._agreed(rows, name):
                entry.details[name] = values.parse_measure(name, cell, self._title(self.places[name][0]))
        if side := self._agreed(rows, "side"):
            entry.details["side"] = values.parse_side(side)
        if location := self._agreed(rows, "location"):
            entry.details["location"] = values.parse_location(location)
        if scope := self._agreed(rows, "scope"):
            entry.details["scope"] = scope
        if entry.composition:
            entry.lab, entry.method, date = (self._agreed(rows, role) for role in ("lab", "method", "date"))
            entry.reported_on = values.parse_date(date, self.date_order) if date else None
        if not entry.patient and (entry.composition or entry.details):
            raise Refusal("The patient's code is missing.")
        if max(map(len, key)) > MAX_CODE or max(map(len, (scope, entry.lab, entry.method))) > MAX_NAME:
            raise Refusal(f"A code is longer than {MAX_CODE} characters, or a name longer than {MAX_NAME}.")
        return entry

    def _title(self, place: int) -> str:
        return self.columns[place].label or self.columns[place].heading

    def _agreed(self, rows: list[Row], role: str) -> str:
        cells = {self.cell(row, role) for row in rows} - {""}
        if len(cells) > 1:
            raise _clash(f"'{self._title(self.places[role][0])}'")
        return cells.pop() if cells else ""

    def _composition(self, rows: list[Row]) -> tuple[Composition | None, str]:
        # A row that is there twice counts once.
        lists = list(dict.fromkeys(filter(None, (tuple(self._parts(row)) for row in rows))))
        texts = list(dict.fromkeys(filter(None, map(self._text, rows))))
        row_per_component = len(self.places["component"]) == 1 and not self.shares
        if max(len(lists), len(texts)) > 1 and not row_per_component and not self.places["layer"]:
            raise _clash("the result")
        text = "\n".join(texts)
        types = [found for place in PLACES for found in parse_types(self._agreed(rows, f"daudon_{place}"), place)]
        if not lists and not text:
            if types:
                raise Refusal("The row has a Daudon type but no composition. Add the composition, or clear the type.")
            return None, ""
        if not lists:
            parsed = self.parse_report(text)
            return (compose(parsed.parts, [*parsed.types, *types]) if types else parsed), text
        parts = [part for listed in lists for part in listed]
        if "%" in text or any(map(self._described_layers, rows)):
            parts += self._added_by_text(text, parts)
        if unlisted := self._only_in_text(text, parts):
            raise Refusal(
                f"The report text names {unlisted.name}, and the columns do not. Correct one or leave it out."
            )
        try:
            return compose(parts, types), text
        except Refusal as refusal:
            raise self._unmapped_share(rows[0], parts) or refusal from None

    def _added_by_text(self, text: str, parts: list[Part]) -> list[Part]:
        """Text beside columns of figures may describe other layers, but must not contradict them."""
        described = self.parse_report(text).parts
        layers = {part.layer for part in parts}
        if any(part.percent and part.layer in layers and part not in parts for part in described):
            raise Refusal("The report text and the columns give different percentages. Correct one or leave it out.")
        return [part for part in described if part.layer not in layers]

    def _only_in_text(self, text: str, parts: list[Part]) -> Part | None:
        """A main component that the columns lack. Text that is no composition, such as 'mixed', is only a note."""
        listed = {part.component for part in parts}
        with suppress(Refusal):
            for part in self.parse_report(text).parts if text else ():
                is_listed = any(covers(part.component, other) or covers(other, part.component) for other in listed)
                if part.qualifier in ("present", "major") and not is_listed:
                    return part
        return None

    def _parts(self, row: Row) -> list[Part]:
        layer = values.parse_layer(self.cell(row, "layer")) if self.cell(row, "layer") else "whole"
        amounts = [(component, row.cells[place]) for place, component in self.shares if row.cells[place]]
        for name, percent in self.pairs:
            if row.cells[name] and row.cells[name].lower() != "none":
                amounts.append((values.parse_component(row.cells[name]), row.cells[percent] or "present"))
            elif values.parse_part("other", row.cells[percent]) not in (None, Part("other", 0, "exact")):
                raise Refusal(f"'{row.cells[percent][:40]}' in '{self._title(percent)}' has no component beside it.")
        for place in self.strays:
            if re.search("[1-9]|^(yes|checked|trace)", row.cells[place].lower()):
                raise _unknown_column(self._title(place))
        parts = [values.parse_part(component, amount, layer) for component, amount in amounts]
        present = [self._scaled(part) for part in parts if part and part.percent != 0]
        measured = {part.component for part in present if part.qualifier != "present"}
        return [part for part in present if part.qualifier != "present" or part.component not in measured]

    def _scaled(self, part: Part) -> Part:
        if part.percent and self.ticks:
            return Part(part.component, layer=part.layer)
        return part._replace(percent=round(part.percent * 100, 4)) if part.percent and self.fractions else part

    def _text(self, row: Row) -> str:
        lines = [self.cell(row, "report")] if self.cell(row, "report") else []
        for place in [] if self.pairs else self.places["component"]:
            if cell := row.cells[place]:
                if cell.isdigit():
                    values.parse_component(cell)
                key = column_key(self._title(place))
                rank = [rank for rank, words in _RANKS.items() if re.search(words, key)]
                lines.append(" ".join([*rank, cell]))
        lines += [f"{layer.title()}: {self.cell(row, layer)}" for layer in self._described_layers(row)]
        layer = self.cell(row, "layer")
        return (f"{values.parse_layer(layer)}: " if layer and lines else "") + "\n".join(lines)

    def _described_layers(self, row: Row) -> list[str]:
        return [layer for layer in LAYERS[1:] if self.cell(row, layer) and not values.is_tick(self.cell(row, layer))]

    def _unmapped_share(self, row: Row, parts: list[Part]) -> Refusal | None:
        """A column that we did not recognise and that holds just what the total lacks."""
        lacking = f"{100 - sum(part.least for part in parts):g}"
        for place in self.places[""]:
            if row.cells[place].replace(",", ".").rstrip(" %") == lacking != "0":
                return _unknown_column(self._title(place))
        return None


def _is_unit(cell: str) -> bool:
    """Marks a row of units below the headings."""
    return cell.strip("()[]").lower() in ("%", "mm", "mg", "hu", "years")


def _is_headed_as_share(column: Column) -> bool:
    return bool(re.search(r"%|(?<![a-z])(pct|percent)(?![a-z])", f"{column.heading} {column.label}".lower()))


def _unknown_column(heading: str) -> Refusal:
    return Refusal(f"The column '{heading[:60]}' is not a known component. Choose what it holds, or leave it out.")


def _clash(what: str) -> Refusal:
    return Refusal(f"Rows for one specimen differ in {what}. If they are different stones, add a 'specimen' column.")
