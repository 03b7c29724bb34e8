"""The tables that say which label a mask's value or colour, or a YOLO class, stands for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from PIL import ImageColor

from mlcore.errors import Refusal
from mlcore.formats.limits import MOST_TABLE_BYTES, check_bytes
from mlcore.formats.sheets import UNNAMED, named
from mlcore.tables import column_key, read_table
from mlcore.text import text_of

NAME_LISTS = ("label_names.txt", "class_names.txt", "classes.txt", "obj.names", "labels.txt")
LEGENDS = ("labels.csv", "classes.csv", "class_dict.csv", "labelmap.txt", "label_colors.txt", *NAME_LISTS)

_NAME_COLUMNS = ("name", "label", "class", "label name", "class name")
_VOC_LINE = re.compile(r"(?P<name>[^:]+):\s*(?P<colour>\d+\s*,\s*\d+\s*,\s*\d+)\s*(:.*)?")
_CAMVID_LINE = re.compile(r"(?P<colour>\d+\s+\d+\s+\d+)\s+(?P<name>.+)")
_NUMBERED_LINE = re.compile(r"(?P<value>\d+)[\s:,=]+(?P<name>\D.*)")


@dataclass(frozen=True)
class Entry:
    name: str
    value: int | None = None
    colour: int | None = None
    """0xRRGGBB."""
    order: int | None = None


@dataclass(frozen=True)
class Legend:
    entries: list[Entry] = field(default_factory=list)
    is_plain_list: bool = False
    """Only the order of its lines gives the values."""

    @property
    def values(self) -> dict[int, str]:
        return {entry.value: entry.name for entry in self.entries if entry.value is not None}

    @property
    def colours(self) -> dict[int, str]:
        return {entry.colour: entry.name for entry in self.entries if entry.colour is not None}


def is_background(name: str) -> bool:
    return column_key(name) in ("background", "bg", "void", "unlabeled", "unlabelled")


def read_legend(path: Path) -> Legend:
    try:
        check_bytes(path.stat().st_size, MOST_TABLE_BYTES)
        legend = Legend(list(_rows(path))) if path.suffix.lower() == ".csv" else _lines(text_of(path.read_bytes()))
        if len(legend.values) != sum(entry.value is not None for entry in legend.entries):
            raise Refusal("Two labels have the same value.")
        if not legend.values and len(legend.colours) != sum(entry.colour is not None for entry in legend.entries):
            raise Refusal("Two labels have the same colour.")
        return legend
    except Refusal as refusal:
        raise Refusal(f"The list of labels, {path.name}, cannot be used. {refusal}") from None


def _rows(path: Path) -> Iterator[Entry]:
    table = read_table(path, key_column=_NAME_COLUMNS.__contains__)
    name, value = table.column(*_NAME_COLUMNS), table.column("index", "value", "pixel value", "id", "class id")
    colour, order = table.column("colour", "color", "rgb", "hex"), table.column("order")
    channels = [column for word in ("red", "green", "blue") if (column := table.column(word, word[0])) is not None]
    if name is None or table.column("file", "filename", "image") is not None:
        return  # a table of something else, such as each picture's class
    for number, cells in table.rows:
        shade = cells[colour] if colour is not None else " ".join(cells[column] for column in channels).strip()
        try:
            index, rank = (None if column is None else _whole(cells[column]) for column in (value, order))
            yield Entry(
                named(cells[name] or f"{UNNAMED}{shade if index is None else index}"),
                index,
                _colour(shade) if shade else None,
                rank,
            )
        except ValueError:
            raise Refusal(
                f"Row {number} has a value that is not a whole number, or a colour that is not one."
            ) from None


def _lines(text: str) -> Legend:
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith("#") and line != "__ignore__"]
    entries, is_plain_list = list[Entry](), False
    for position, line in enumerate(lines):
        if match := _VOC_LINE.fullmatch(line) or _CAMVID_LINE.fullmatch(line):
            # Such a list gives indices as well as colours only if it counts from the background.
            is_counted = is_background(entries[0].name if entries else match["name"])
            entries.append(Entry(named(match["name"]), position if is_counted else None, _colour(match["colour"])))
        elif match := _NUMBERED_LINE.fullmatch(line):
            entries.append(Entry(named(match["name"]), int(match["value"])))
        else:
            entries.append(Entry(named(line), position))
            is_plain_list = True
    return Legend(entries, is_plain_list)


def _whole(text: str) -> int:
    if not (number := float(text.replace(",", "."))).is_integer():
        raise ValueError(text)
    return int(number)


def _colour(text: str) -> int:
    numbers = re.fullmatch(r"[\[(]?\s*(\d+)[\s,;]+(\d+)[\s,;]+(\d+)\s*[\])]?", text)
    bare_hex = re.fullmatch(r"[0-9a-fA-F]{6}", text)
    channels = map(int, numbers.groups()) if numbers else ImageColor.getrgb("#" * bool(bare_hex) + text)[:3]
    return int.from_bytes(bytes(channels))
