"""Reads the single cells of a lab sheet: amounts, dates and a case's details."""

import datetime
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from dateutil import parser

from mlcore.errors import Refusal
from mlcore.labs.components import OTHER, label
from mlcore.labs.composition import Part
from mlcore.labs.sentences import unknown_component
from mlcore.labs.tokens import component_named, tokenise
from mlcore.tables import column_key, plain

# The last five are REDCap's missing-data codes.
_MISSING = {"", "-", "--", "\u2013", "\u2014", ".", "n/a", "#n/a", "na", "nan", "null", "unknown", "pending"} | {
    *("ni", "unk", "nask", "navu", "asku")
}
_YES = {"x", "+", "yes", "y", "true", "checked", "oui", "ja", "si"}
_NO = {"no", "n", "false", "unchecked", "non", "nein", "n.d."}

DATE_ORDERS = {"dmy": "Day first", "mdy": "Month first"}
_NUMERIC_DATE = re.compile(r"(\d{1,2}) ?([./ -]) ?(\d{1,2}) ?\2 ?(\d{4}|\d\d)\b")

# Name: (title, unit, least, most)
MEASURES = {
    "age": ("Age", "years?|yrs?|y|ans|jahre", 0, 120),
    "bmi": ("BMI", "kg/m2", 8, 100),
    "stone_size_mm": ("Stone size in mm", "mm|cm", 0.1, 200),
    "stone_weight_mg": ("Stone weight in mg", "mg|g", 0.1, 2_000_000),
    "density_hu": ("Density in HU", "hu|uh|he", 0, 4000),
}
SIDES = {
    **dict.fromkeys(["left", "l", "lt", "gauche", "g", "links", "li", "izquierdo"], "left"),
    **dict.fromkeys(["right", "r", "rt", "droite", "droit", "d", "rechts", "re", "derecho"], "right"),
    **dict.fromkeys(["both", "bilateral", "bilaterale", "beidseits", "beidseitig"], "both"),
}
_CALYX = r"(?:pole|pol|calice|kelch|(?:pole )?cal[iy]x|cal[iy]ceal)"
_LOCATIONS = {
    "upper calyx": rf"(?:upper|superior|oberer?) ?{_CALYX}|{_CALYX} superieur",
    "middle calyx": rf"(?:middle|mid|mittlerer?) ?{_CALYX}|interpolar(?: {_CALYX})?|{_CALYX} moyen",
    "lower calyx": rf"(?:lower|inferior|unterer?) ?{_CALYX}|{_CALYX} inferieur",
    "renal pelvis": r"(?:renal |kidney )?pelvis|pyelon|bassinet|nierenbecken",
    "ureter": r"(?:(?:proximal|upper|mid|middle|distal|lower) ?)?(?:ureter(?:e|al|ic)?|harnleiter)",
    "bladder": r"(?:urinary )?bladder|vessie|(?:harn)?blase",
}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_tick(cell: str) -> bool:
    """Whether the cell only says yes or no."""
    kinds = [token.kind for token in tokenise(plain(cell[:200])) if token.kind != "stop"]
    return cell.lower() in _YES | _NO | {"0", "1"} or kinds in (["absent"], ["qualifier"])


@lru_cache(maxsize=4096)
def parse_component(cell: str) -> str:
    if cell.isdigit():
        raise Refusal(f"The component is the code {cell[:20]}. Add the REDCap data dictionary, or export labels.")
    if component := component_named(re.sub(rf"^{OTHER}(.*)", r"other (\1)", cell[:200])):
        return component
    raise unknown_component(plain(cell[:200]))


@lru_cache(maxsize=4096)
def parse_part(component: str, amount: str, layer: str = "whole") -> Part | None:
    """`amount` is such as '80', '72,5 %', '<5', 'trace' or 'yes'. None means that the component is absent."""
    if is_missing(amount) or amount.lower() in _NO:
        return None
    if amount.lower() in _YES:
        return Part(component, layer=layer)
    if re.fullmatch(r"\d{0,9}[.,]?\d{1,20}([eE][+-]?\d\d?)?", amount):
        return Part(component, round(float(amount.replace(",", ".")), 6), "exact", layer)
    words = " ".join(plain(amount[:200]).split())
    tokens = [token for token in tokenise(words) if token.kind not in ("stop", "filler")]
    if len(tokens) == 1 and not words.startswith(("-", "\u2212", "(", ".", ",")):
        token = tokens[0]
        if token.kind == "absent":
            return None
        if token.kind == "qualifier":
            return Part(component, None, token.value, layer)
        if token.kind == "amount" and token.value != "range":
            return Part(component, token.percent, token.value, layer)
    name = component.removeprefix(OTHER) if component.startswith(OTHER) else label(component)
    raise Refusal(f"'{amount[:40]}' is not an amount of {name}. Give a percentage, or a word such as 'trace'.")


def parse_layer(cell: str) -> str:
    layers = {token.value for token in tokenise(plain(cell[:200])) if token.kind == "layer"}
    if len(layers) != 1:
        raise Refusal(f"'{cell[:40]}' is not a layer. Use nidus, body, shell or whole.")
    return layers.pop()


def parse_side(cell: str) -> str:
    if column_key(cell) not in SIDES:
        remedy = "Add the REDCap data dictionary, or use" if cell.isdigit() else "Use"
        raise Refusal(f"'{cell[:40]}' is not a side. {remedy} left, right or both.")
    return SIDES[column_key(cell)]


def parse_location(cell: str) -> str:
    """A side, as in 'left lower pole', is passed over."""
    words = " ".join(word for word in column_key(cell[:200]).split() if SIDES.get(word) not in ("left", "right"))
    for location, pattern in _LOCATIONS.items():
        if re.fullmatch(pattern, words):
            return location
    remedy = "Add the REDCap data dictionary, or use" if cell.isdigit() else "Use"
    raise Refusal(f"'{cell[:40]}' is not a stone's location. {remedy} one of: {', '.join(_LOCATIONS)}.")


def _milligrams(value: float, cell: str, unit: str | None, heading: str) -> float:
    """Labs weigh in both grams and milligrams, so a wrong guess would be out by a thousand."""
    unit = unit or next((word for word in column_key(heading).split() if word in ("mg", "g")), None)
    if not unit:
        raise Refusal(f"The stone weight '{cell[:40]}' has no unit. Put mg or g in the heading, or after the number.")
    if unit == "mg" and re.match(r"[1-9]\d{0,2}[.,]\d{3}(?!\d)", cell):
        raise Refusal(f"The stone weight '{cell[:40]}' is ambiguous. Write it with no mark between the thousands.")
    return round(value * 1000, 4) if unit == "g" else value


def parse_measure(name: str, cell: str, heading: str) -> float:
    title, units, least, most = MEASURES[name]
    text = plain(cell[:200])
    if name == "density_hu":  # a whole number, so a mark before three digits groups thousands
        text = re.sub(r"(?<=\d)[., '\u2019](?=\d{3}\b)", "", text)
    found = re.fullmatch(rf"(\d+(?:[.,]\d+)?(?: ?[x\u00d7] ?\d+(?:[.,]\d+)?)*) ?({units})?", text)
    if found:
        value = max(map(float, re.split("[x\u00d7]", found[1].replace(",", "."))))
        if found[2] == "cm" or (name == "stone_size_mm" and not found[2] and "cm" in heading.lower()):
            value = round(value * 10, 4)
        if name == "stone_weight_mg":
            value = _milligrams(value, cell, found[2], heading)
        if least <= value <= most:
            return value
    raise Refusal(f"{title} is '{cell[:40]}', but must be a number from {least} to {most}.")


class _Months(parser.parserinfo):
    JUMP = [*parser.parserinfo.JUMP, "er", "de"]
    MONTHS: list[Any] = [
        (*english, *others.split())
        for english, others in zip(
            parser.parserinfo.MONTHS,
            [
                "janv janvier januar enero",
                "fev fevr fevrier februar febrero",
                "mars marz mrz marzo",
                "avr avril abril",
                "mai mayo",
                "juin juni junio",
                "juil juillet juli julio",
                "aout agosto",
                "septembre septiembre",
                "octobre okt oktober octubre",
                "novembre noviembre",
                "decembre dez dezember diciembre",
            ],
            strict=True,
        )
    ]


_DATES = parser.parser(_Months())


def date_order(cells: Iterable[str]) -> str:
    """The order that a column's own dates prove, or nothing."""
    found = [match for cell in cells if (match := _NUMERIC_DATE.match(cell)) and not _year_may_lead(match)]
    day_first, month_first = (any(int(match[group]) > 12 for match in found) for group in (1, 3))
    if day_first != month_first:
        return "dmy" if day_first else "mdy"
    # Nobody writes the month first with full stops.
    return "dmy" if found and all(match[2] == "." for match in found) and not month_first else ""


def _year_may_lead(date: re.Match[str]) -> bool:
    return date[2] == "-" and len(date[4]) == 2


@lru_cache(maxsize=4096)
def parse_date(cell: str, order: str) -> datetime.date:
    try:
        date = _date(plain(cell[:60]), order)
        if 1950 <= date.year <= 2100:
            return date
    except (ValueError, OverflowError):
        pass
    raise Refusal(f"'{cell[:40]}' is not a whole date. Write it as 2024-02-01.")


def _date(text: str, order: str) -> datetime.date:
    if re.fullmatch(r"\d{5}(\.\d+)?", text):  # a spreadsheet's day number
        return datetime.date(1899, 12, 30) + datetime.timedelta(days=int(text[:5]))
    if numeric := _NUMERIC_DATE.match(text):
        first, second, year = int(numeric[1]), int(numeric[3]), _DATES.info.convertyear(int(numeric[4]))
        if not order and (_year_may_lead(numeric) or (first != second and max(first, second) <= 12)):
            raise Refusal(f"The date '{text}' is ambiguous. Choose the order of day and month, or write 2024-02-01.")
        day_first = order == "dmy" if order else first > 12
        return datetime.date(year, second, first) if day_first else datetime.date(year, first, second)
    if text.isdigit() and len(text) != 8:
        raise ValueError(text)
    # With two different defaults, a date that lacks a part comes out twice.
    [date] = {_DATES.parse(text, datetime.datetime(2000 + day, day, day), ignoretz=True).date() for day in (1, 3)}
    return date
