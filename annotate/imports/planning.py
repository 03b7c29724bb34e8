"""Decides what each file of an import is and whose it is, before anything is written."""

import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from annotate.imports import companions
from mlcore.datasets.frames_table import Case, is_frames_table, read_listing
from mlcore.datasets.gathering import Tree, gather, is_zip
from mlcore.errors import Refusal
from mlcore.formats.reading import Found, find
from mlcore.media.opening import looks_like_media

UNNAMED = (
    "Say whose these files are: name one patient (--patient), add a frames.csv with the columns file and patient, "
    "or take patients from the names of folders (--patient-folders) or files (--patient-prefix)."
)
# A code has a digit and no date, so that neither IMG_0001.jpg nor VID20240301_1015.mp4 makes up a patient.
_YEAR, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|[12]\d|3[01])"
_DATE = rf"{_YEAR}(?:{_DAY}{_DAY}|[-.]\d\d?[-.]\d)|{_DAY}{_DAY}{_YEAR}|\d\d?[-.]\d\d?[-.](?:{_YEAR}|\d\d)(?!\d)"
_PREFIX = re.compile(rf"(?![^_ \d]*(?:{_DATE}))([^_ \d]*\d[^_ ]*)[_ ]")
_PREFIX_RULE = "Start its name with a study code that has a digit and no date, then an underscore or a space."
_STRAY_TABLE = "A table of files and patients must be named frames.csv. Import lab sheets under Lab results."
_UNSUPPORTED = "This is not a video, picture, DICOM or annotation file that can be read."


@dataclass(frozen=True)
class Naming:
    """Where patients come from, for the files that frames.csv gives none."""

    patient: str = ""
    procedure: str = ""
    patient_folders: str = ""
    patient_prefix: bool = False


@dataclass(frozen=True)
class Entry:
    name: str
    path: Path
    case: Case
    folder: str = ""
    """The top-level folder, where that is what names the patient."""


@dataclass(frozen=True)
class Plan:
    entries: list[Entry]
    failures: dict[str, str]
    left_out: list[tuple[str, str]]
    annotations: Found
    lab_sheets: dict[str, Path]
    tree: Tree


def make_plan(source: Path, scratch: Path, naming: Naming) -> Plan:
    if bool(naming.patient) + bool(naming.patient_folders) + naming.patient_prefix > 1:
        raise Refusal("Choose either one patient, or the folders' names, or the files' names.")
    source = companions.meant_by(source)
    is_alone = source.is_file() and not is_zip(source.name)
    tree = companions.gather_around(source, scratch) if is_alone else gather(source, scratch)
    if not tree.files and not tree.failures:
        raise Refusal("There are no files to import.")
    found = find(tree.files, "" if is_alone else source.stem)
    for name, content in found.embedded.items():
        try:
            tree.write(name, content())
        except Refusal as refusal:
            tree.failures[name] = str(refusal)
    tables = {name: path for name, path in tree.files.items() if is_frames_table(name)}
    lab_sheets = {name: path for name, path in tree.files.items() if _is_exported_lab_sheet(name, tree)}
    spoken_for = found.claimed | tables.keys() | lab_sheets.keys()
    others = [name for name in tree.files if name not in spoken_for]
    pictures, unusable = _sort_out(tree, others)
    listing = read_listing(tables, [*pictures, *unusable])

    entries = [_entry(name, tree.files[name], listing.cases.get(name, Case()), naming) for name in pictures]
    named = [entry for entry in entries if entry.case.patient or entry.folder]
    if entries and not named:
        raise Refusal(_why_unnamed(naming, has_table=bool(tables)))
    if named and naming.patient and naming.patient.lower() not in {entry.case.patient.lower() for entry in named}:
        raise Refusal(f"frames.csv gives every file to another patient than {naming.patient}. Name only one of them.")
    _refuse_a_wrapper([entry for entry in named if entry.folder])
    remedy = "Put it in a patient's folder." if naming.patient_folders else "Give it one in frames.csv."
    cause = f"No patient is named for this file. {_PREFIX_RULE if naming.patient_prefix else remedy}"
    unnamed = {entry.name: cause for entry in entries if not (entry.case.patient or entry.folder)}
    # An annotation file that covers part of a data set leaves the table's other rows unmatched, which is no fault.
    missing = {} if is_alone else listing.missing
    left_out = [(row, cause) for cause, row in listing.left_out.items()]
    return Plan(named, missing | tree.failures | unusable | unnamed, left_out, found, lab_sheets, tree)


def _sort_out(tree: Tree, names: list[str]) -> tuple[list[str], dict[str, str]]:
    """The files that hold pictures, and why each of the others cannot be used."""
    pictures, unusable = [], {}
    for name in names:
        try:
            if looks_like_media(tree.files[name]):
                pictures.append(name)
            else:
                cause = _STRAY_TABLE if name.lower().endswith((".csv", ".xlsx")) else _UNSUPPORTED
                unusable[name] = cause if tree.files[name].stat().st_size else "The file is empty."
        except OSError as error:
            unusable[name] = f"The file cannot be read: {error.strerror}."
    headers = {name.lower() for name in pictures}
    return pictures, {name: cause for name, cause in unusable.items() if not _is_companion(name.lower(), headers)}


def _is_companion(name: str, pictures: set[str]) -> bool:
    path = PurePosixPath(name)
    return path.suffix == ".img" and str(path.with_suffix(".hdr")) in pictures


def _is_exported_lab_sheet(name: str, tree: Tree) -> bool:
    """Anybody else's sheet needs its columns checked by a person first."""
    path = PurePosixPath(name)
    return path.name == "lab_results.csv" and str(path.with_name("datasheet.md")) in tree.files


def _entry(name: str, path: Path, case: Case, naming: Naming) -> Entry:
    prefix = _PREFIX.match(PurePosixPath(name).name) if naming.patient_prefix else None
    patient = case.patient or (prefix[1] if prefix else naming.patient)
    case = replace(case, patient=patient, procedure=case.procedure or naming.procedure)
    folder = patient_folder(name) if naming.patient_folders and not case.patient else ""
    if folder.lower() in ("images", "masks"):
        raise Refusal(f"The folder '{folder}' is not a patient. Name patients in a frames.csv beside it.")
    return Entry(name, path, case, folder)


def patient_folder(name: str) -> str:
    """The top-level folder of a file's name, or its zip's name."""
    folder, _, rest = name.partition("/")
    return folder[:-4] if is_zip(folder) else folder if rest else ""


def _refuse_a_wrapper(entries: list[Entry]) -> None:
    """One folder round all the patients' folders would make them one patient."""
    inner = {patient_folder(entry.name.partition("/")[2]) for entry in entries} - {""}
    if len({entry.folder for entry in entries}) == 1 and len(inner) > 1:
        raise Refusal(
            f"Everything lies in '{entries[0].folder}', which holds several folders. If those are the patients, import "
            "that folder itself. If it is one patient, give their study code."
        )


def _why_unnamed(naming: Naming, *, has_table: bool) -> str:
    if naming.patient_folders:
        return "One patient per folder was chosen, but no file lies in a folder of its own. Choose the folder above."
    if naming.patient_prefix:
        return f"No file's name gives a patient. {_PREFIX_RULE}"
    if has_table:
        return "frames.csv names no patient for these files. It needs their names under 'file', and a 'patient' column."
    return UNNAMED
