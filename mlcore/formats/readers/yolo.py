"""YOLO segmentation: a text file for each picture, and a line for each shape, in fractions of the picture's size."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path, PurePosixPath

import yaml

from mlcore.errors import Refusal
from mlcore.formats import geometry
from mlcore.formats.legends import NAME_LISTS, read_legend
from mlcore.formats.limits import MOST_TABLE_BYTES, MOST_WHOLE_FILE_BYTES, check_bytes
from mlcore.formats.sheets import ANY_LABEL, UNNAMED, Mark, Sheet, Source, named
from mlcore.formats.tree import Tree
from mlcore.text import text_of

_FIRST_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*(\d+(\.0)?(\s+-?[\d.,]+){2}|$)")
_LISTS = ("train.txt", "val.txt", "test.txt")
_OVERHANG = 0.1


def find(tree: Tree) -> Iterator[Source]:
    @cache
    def settings(folder: PurePosixPath) -> str | None:
        files = [name for file, name in tree.inside(folder).items() if file.endswith((".yaml", ".yml"))]
        files.sort(key=lambda name: PurePosixPath(name).stem.lower() not in ("data", "dataset"))
        return next(iter(files), None)

    @cache
    def names(name: str | None) -> Mapping[int, str]:
        if not name:
            return {}
        return read_legend(tree.files[name]).values if name.lower().endswith(NAME_LISTS) else _names(tree.files[name])

    for name in tree.names():
        path = PurePosixPath(name)
        if path.suffix.lower() != ".txt" or path.name.lower() in NAME_LISTS + _LISTS:
            continue
        folders = [part.lower() for part in tree.folders(name)]
        beside_picture = tree.stems[path.stem.lower()] and _FIRST_LINE.match(tree.head(name))
        if "labels" not in folders and not beside_picture:
            continue
        table = next(filter(None, map(settings, path.parents)), None) or tree.nearest(name, *NAME_LISTS)
        beside = tree.inside(PurePosixPath(table).parent) if table else {}
        companions = tuple(filter(None, [table, *map(beside.get, _LISTS)]))
        picture = "/".join("images" if part.lower() == "labels" else part for part in path.parts)
        yield Source("YOLO", name, partial(_read, tree.files[name], picture, partial(names, table)), companions)


def _names(path: Path) -> dict[int, str]:
    check_bytes(path.stat().st_size, MOST_TABLE_BYTES)
    try:
        # Every value stays text, so that a class called "no" or "1.0" keeps its name.
        names = yaml.load(text_of(path.read_bytes()), yaml.BaseLoader)["names"]
        numbered = dict(enumerate(names)) if isinstance(names, list) else names
        return {int(number): named(name.strip()) for number, name in numbered.items()}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Refusal(f"The data set's YAML file is not valid at line {line}: {error.problem}.") from None
    except yaml.YAMLError:
        raise Refusal("The data set's YAML file holds control characters. Save it as plain text.") from None
    except (RecursionError, AttributeError, LookupError, TypeError, ValueError):
        raise Refusal("The data set's YAML file has no list of `names`.") from None


def _read(path: Path, picture: str, names: Callable[[], Mapping[int, str]]) -> Iterator[Sheet]:
    check_bytes(path.stat().st_size, MOST_WHOLE_FILE_BYTES)
    marks = []
    for number, line in enumerate(text_of(path.read_bytes()).splitlines(), 1):
        kind, *values = line.partition("#")[0].split() or [""]
        if re.fullmatch(r"[0-9]{1,9}(\.0*)?", kind):
            index = int(float(kind))
            marks.append(Mark(names().get(index, f"{UNNAMED}class {index}"), partial(_draw, number, values)))
        elif kind:
            marks.append(Mark(ANY_LABEL, partial(_refuse_line, number)))
    yield Sheet(picture, marks)


def _refuse_line(number: int, height: int, width: int) -> str:
    raise Refusal(f"line {number} is not a class number and coordinates with spaces between them")


def _draw(line: int, values: list[str], height: int, width: int) -> str:
    if len(values) in (4, 5):
        raise Refusal("it is a box, not an outline")
    if len(values) % 2:
        raise Refusal(f"line {line} has an odd number of coordinates; predictions end with a confidence")
    # Spaces separate the numbers, so a comma can only be a decimal one.
    corners = geometry.points([value.replace(",", ".") for value in values])
    if not (abs(corners - 0.5) <= 0.5 + _OVERHANG).all():
        raise Refusal(f"line {line} has coordinates that are not fractions between 0 and 1")
    return geometry.fill([corners * (width, height)], height, width)
