"""Finds the picture that a sheet is about. Annotation files name it as it was on somebody else's computer."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from mlcore.formats.sheets import Sheet
from mlcore.text import composed

_EXTENSION = re.compile(r"(\.(jpe?g|png|bmp|tiff?))?\.[a-z][a-z0-9]{1,4}$")


class Match(NamedTuple):
    names: list[str]
    """None, one, or several that fit equally well."""
    closeness: int = 0
    """How many parts of the path agree, from its end."""


class Pictures:
    def __init__(self, names: Iterable[str]) -> None:
        # By every tail of the path, so that a thousand folders which each hold frame1.png cost no more than one.
        self._by_tail: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._folders: set[tuple[str, ...]] = set()
        for name in names:
            key = _key(name)
            self._folders.add(key[-2:-1])
            for start in range(len(key)):
                self._by_tail[key[start:]].append(name)

    def match(self, sheet: Sheet, source: str) -> Match:
        """`source` is the name of the annotation file, whose own folder settles a tie."""
        for stated in (sheet.picture, *sheet.aliases):
            key = _key(stated)
            beside = _key(f"{source.rpartition('/')[0]}/{stated}")
            if len(beside) > len(key) and (names := self._by_tail.get(beside)):
                return Match(_nearest(names, stated, source), len(beside))
            # If the folder that it names is here, a picture of the same name in another folder is another picture.
            shortest = 2 if len(key) > 1 and key[-2:-1] in self._folders else 1
            for tail in (key[-length:] for length in range(len(key), shortest - 1, -1)):
                if names := self._by_tail.get(tail):
                    return Match(_nearest(names, stated, source), len(tail))
        return Match([])


def stem(name: str) -> str:
    return _EXTENSION.sub("", _parts(name)[-1])


def _nearest(names: list[str], stated: str, source: str) -> list[str]:
    if len(names) == 1:
        return names
    folder, file = _parts(source)[:-1], _parts(stated)[-1]
    # A mask's extension says nothing about its picture's.
    is_own_name = file == _parts(source)[-1]

    def rank(name: str) -> tuple[int, bool]:
        parts = _parts(name)
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(folder, parts[:-1], strict=False))
        return len(list(shared)), parts[-1] == file and not is_own_name

    ranks = list(map(rank, names))
    best = max(ranks)
    return [name for name, its in zip(names, ranks, strict=True) if its == best]


def _parts(name: str) -> list[str]:
    parts = re.split(r"[\\/]", composed(name).casefold())
    return [part.strip() for part in parts if part not in ("", ".", "..")] or [""]


def _key(name: str) -> tuple[str, ...]:
    """The last folders and the stem, without the folder that only says it holds pictures."""
    return (*(folder for folder in _parts(name)[-8:-1] if folder not in ("images", "jpegimages")), stem(name))
