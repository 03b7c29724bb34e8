"""Reads `frames.csv`, which says whose each file is."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from mlcore.errors import Refusal
from mlcore.labs.values import SIDES
from mlcore.media import limits
from mlcore.media.film import Spacing
from mlcore.tables import Table, as_code, column_key, read_table

_NAMES = {"frames.csv", "frames.tsv", "frames.xlsx"}
_COLUMNS = {
    "file": ("file", "file name", "filename", "image", "path"),
    "patient": ("patient", "patient id", "patient code", "patientid"),
    **{name: (name,) for name in ("split", "procedure", "specimen", "composition", "view", "side", "scope", "site")},
    "across": ("spacing x mm", "spacing mm", "pixel spacing mm", "pixel spacing"),
    "down": ("spacing y mm",),
    "spacing_at": ("spacing at",),
}
_WORDS = {
    "split": {
        **dict.fromkeys(("train", "training"), "train"),
        **dict.fromkeys(("validation", "val", "valid"), "validation"),
        **dict.fromkeys(("test", "testing"), "test"),
    },
    "view": {"surface": "surface", "section": "section"},
    "side": SIDES,
    "spacing_at": {"patient": "patient", "detector": "detector"},
}
# How R, pandas, databases and spreadsheets write a missing value. Read as a code, it would be one invented patient.
_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null"}
_MISSING = _NO_VALUE | {"none", "unknown", "-", "?"}
# A spreadsheet's error, in any language, or a long number that it has rounded. Either would make many patients one.
_SPOILT_CODE = re.compile(r"#\S+[!?]|#N/?[DV]|\d([.,]\d+)?[Ee]\+\d+")
_GRADE = re.compile(r"grade[ _](.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Case:
    """What is known about one file."""

    patient: str = ""
    split: str = ""
    procedure: str = ""
    specimen: str = ""
    composition: str = ""
    view: str = ""
    side: str = ""
    scope: str = ""
    site: str = ""
    spacing: Spacing | None = None
    spacing_at: str = ""
    grades: dict[str, str] = field(default_factory=dict)
    """Of its papilla, by the name in each `grade_NAME` heading."""
    row: str = field(default="", compare=False)
    """Where this was said, for messages."""
    cells: dict[str, str] = field(default_factory=dict, compare=False)
    """The whole row, by column key."""


@dataclass
class Listing:
    cases: dict[str, Case] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    """Files that a row names and the import lacks, with the cause."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why a cell was left out, and the first row that it holds for."""


def is_frames_table(name: str) -> bool:
    return PurePosixPath(name).name.lower() in _NAMES


def read_listing(tables: dict[str, Path], files: Collection[str]) -> Listing:
    """Match the rows of each table to the files under the table's folder. A table that is ambiguous is refused."""
    listing, finder = Listing(), _Finder(files, [_folder(name) for name in tables])
    for name, path in tables.items():
        try:
            table = read_table(path, key_column=lambda key: key in _COLUMNS["file"])
            rows = list(_rows(name, table, listing.left_out))
        except Refusal as refusal:
            raise Refusal(f"{name}: {refusal}") from refusal
        for written, case in rows:
            matches = finder.find(_folder(name), written)
            if len(matches) > 1:
                raise Refusal(f"{case.row}: '{written}' could be {matches[0]} or {matches[1]}. Write its folder too.")
            if not matches:
                listing.missing[written] = f"{case.row} names this file, but it is not there."
            elif (earlier := listing.cases.setdefault(matches[0], case)) != case:
                raise Refusal(f"{earlier.row} and {case.row} say different things about {matches[0]}. Keep one.")
    splits = _splits(listing.cases.values())
    listing.cases = {name: replace(case, split=splits[case.patient.lower()]) for name, case in listing.cases.items()}
    return listing


def _rows(name: str, table: Table, left_out: dict[str, str]) -> Iterator[tuple[str, Case]]:
    places = {column: place for column, names in _COLUMNS.items() if (place := table.column(*names)) is not None}
    if "file" not in places:
        raise Refusal(f"There is no column named 'file'. The header has: {', '.join(table.header[:12])}.")
    keys = [column_key(name) for name in table.header]
    graded = {found[1]: place for place, heading in enumerate(table.header) if (found := _GRADE.fullmatch(heading))}
    for number, cells in table.rows:
        values = {column: cells[place] for column, place in places.items() if cells[place].lower() not in _MISSING}
        if not (written := values.pop("file", "")):
            raise Refusal(f"Row {number} names no file. Fill it in, or remove the row.")
        row = f"{name}, row {number}"
        values |= {key: _code(values[key], number) for key in ("patient", "procedure", "specimen") if key in values}
        for column, words in _WORDS.items():
            value = values.get(column, "")
            values[column] = words.get(column_key(value), "")
            if value and not values[column]:
                remedy = f"Write one of {', '.join(dict.fromkeys(words.values()))}, or nothing."
                # A split is for good, whereas a view or a side can be added later.
                if column == "split":
                    raise Refusal(f"Row {number} has the split '{value}'. {remedy}")
                left_out.setdefault(f"The {column} '{value}' was left out, here and further down. {remedy}", row)
        spacing = _spacing(values.pop("across", ""), values.pop("down", ""), number)
        whole = dict(zip(keys, cells, strict=True))
        whole |= {key: "" for key in whole.keys() & {"kidney", "pole", "papilla"} if whole[key].lower() in _MISSING}
        # "none" and "-" are grades like any other.
        grades = {name: cells[at] for name, at in graded.items() if cells[at].lower() not in _NO_VALUE}
        yield written, Case(**values, spacing=spacing, grades=grades, row=row, cells=whole | values)


def _code(cell: str, row: int) -> str:
    if _SPOILT_CODE.fullmatch(cell):
        raise Refusal(f"Row {row} has '{cell}' for a code, which a spreadsheet has spoilt. Enter it again as text.")
    return as_code(cell)


def _spacing(across: str, down: str, row: int) -> Spacing | None:
    """A wrong one would give wrong sizes, so it is refused rather than left out."""
    if not across and not down:
        return None
    with suppress(ValueError):
        x, y = (float(cell.replace(",", ".").removesuffix("mm")) for cell in (across, down or across))
        if limits.is_spacing(x) and limits.is_spacing(y):
            return x, y
    least, most = limits.SPACING_MM
    raise Refusal(
        f"Row {row} has the pixel spacing '{across}' by '{down or across}'. Give both, in millimetres from {least} to "
        f"{most}, such as 0.143."
    )


def _splits(cases: Iterable[Case]) -> dict[str, str]:
    """Each patient's split, which any one of their rows may give."""
    said: dict[str, Case] = {}
    for case in cases:
        if case.patient and case.split and said.setdefault(case.patient.lower(), case).split != case.split:
            earlier = said[case.patient.lower()]
            raise Refusal(
                f"{earlier.row} puts patient {case.patient} in {earlier.split}, and {case.row} in {case.split}. "
                "A patient has one split: correct them, or remove the column."
            )
    return defaultdict(str, {patient: case.split for patient, case in said.items()})


def _folder(name: str) -> str:
    return name[: name.rfind("/") + 1]


class _Finder:
    """Finds a file as people write it: in any letter case, with or without its folders or its extension."""

    def __init__(self, files: Collection[str], folders: Collection[str]) -> None:
        self._files = set(files)
        self._by_ending: dict[tuple[str, str], list[str]] = defaultdict(list)
        wanted = set(folders)
        for name in files:
            parts = name.split("/")
            for folder in wanted.intersection("".join(f"{p}/" for p in parts[:n]) for n in range(len(parts))):
                for ending in _endings(name.removeprefix(folder).lower()):
                    for key in {ending, ending.removesuffix(PurePosixPath(ending).suffix)}:
                        self._by_ending[folder, key].append(name)

    def find(self, folder: str, written: str) -> list[str]:
        path = written.replace("\\", "/").removeprefix("./")
        for exact in (folder + path, f"{folder}images/{path}"):
            if exact in self._files:
                return [exact]
        if matches := self._by_ending.get((folder, path.lower())):
            return matches
        # A full path from another computer ends with the file's whole path under the table's folder.
        return next(([folder + end] for end in _endings(path) if "/" in end and folder + end in self._files), [])


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
