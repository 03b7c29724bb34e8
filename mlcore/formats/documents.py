"""JSON and XML as streams, since one export can describe thousands of pictures and run to gigabytes."""

import io
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import ijson
from defusedxml import DefusedXmlException, ElementTree

from mlcore.errors import Refusal
from mlcore.formats.limits import MOST_FILE_BYTES, MOST_NESTING, check_bytes

_TOO_DEEP = f"It is nested more than {MOST_NESTING} levels deep."


@dataclass(frozen=True)
class Json:
    """A JSON file that has been checked from end to end."""

    path: Path
    is_list: bool
    keys: frozenset[str]
    """Those of the top object, or of the objects in the top list."""

    @classmethod
    def scan(cls, path: Path) -> "Json":
        check_bytes(path.stat().st_size, MOST_FILE_BYTES)
        depth, is_list, keys = 0, False, set[str]()
        with _json_bytes(path) as stream:
            for event, value in ijson.basic_parse(stream, use_float=True):
                if event == "number":
                    continue
                if event == "map_key":
                    if depth == 1 + is_list and len(keys) < 1000:
                        keys.add(value)
                elif event in ("start_map", "start_array"):
                    is_list |= depth == 0 and event == "start_array"
                    depth += 1
                    if depth > MOST_NESTING:
                        raise Refusal(_TOO_DEEP)
                elif event in ("end_map", "end_array"):
                    depth -= 1
        return cls(path, is_list, frozenset(keys))

    def items(self, prefix: str) -> Iterator[Any]:
        with _json_bytes(self.path) as stream:
            yield from ijson.items(stream, prefix, use_float=True)

    def whole(self) -> Any:
        return next(self.items(""))


@contextmanager
def _json_bytes(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]))
        try:
            yield SimpleNamespace(read=lambda size: text.read(size // 4).encode())  # the parser takes only UTF-8
        except UnicodeError:
            raise Refusal("It is not Unicode text. Save it as UTF-8.") from None
        except (ijson.JSONError, ArithmeticError, SystemError) as error:
            cause, _, context = str(error).partition("\n")
            near = " ".join(context.partition("(right here)")[0].split())
            raise Refusal(f"It is not valid JSON ({cause.rstrip('.')}){f' near: {near}' if near else '.'}") from None


def xml_children(path: Path) -> Iterator[Element]:
    """Each child of the root in turn; the one before is dropped."""
    check_bytes(path.stat().st_size, MOST_FILE_BYTES)
    open_elements: list[Element] = []
    try:
        with path.open("rb") as file:
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                if event == "start":
                    open_elements.append(element)
                    if len(open_elements) > MOST_NESTING:
                        raise Refusal(_TOO_DEEP)
                    continue
                open_elements.pop()
                if len(open_elements) == 1:
                    yield element
                    open_elements[0].clear()
    except DefusedXmlException:
        raise Refusal("It declares XML entities, which are not read.") from None
    except (ParseError, LookupError, ValueError) as error:  # the last two are for its encoding
        raise Refusal(f"It is not valid XML ({error}). Export it again.") from None


class Groups:
    """Records by key, kept in a temporary file, for formats that do not keep a picture's shapes together."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    @classmethod
    @contextmanager
    def of(cls, records: Iterable[tuple[object, Any]]) -> Iterator["Groups"]:
        with closing(sqlite3.connect("")) as database:
            database.execute("CREATE TABLE records (key TEXT, record TEXT)")
            database.executemany(
                "INSERT INTO records VALUES (?, ?)", ((str(key), json.dumps(record)) for key, record in records)
            )
            database.execute("CREATE INDEX by_key ON records (key)")
            yield cls(database)

    def keys(self) -> Iterator[str]:
        return (key for (key,) in self._database.execute("SELECT DISTINCT key FROM records ORDER BY key"))

    def records(self, key: object) -> list[Any]:
        rows = self._database.execute("SELECT record FROM records WHERE key = ? ORDER BY rowid", [str(key)])
        return [json.loads(record) for (record,) in rows]
