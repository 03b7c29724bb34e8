"""Daudon's morphological types. They are read off the stone, and cannot be derived from its percentages."""

import re
from typing import NamedTuple

from mlcore.errors import Refusal
from mlcore.tables import plain

TYPES = [
    "Ia",
    "Ib",
    "Ic",
    "Id",
    "Ie",
    "IIa",
    "IIb",
    "IIc",
    "IIIa",
    "IIIb",
    "IIIc",
    "IIId",
    "IVa",
    "IVa1",
    "IVa2",
    "IVb",
    "IVc",
    "IVd",
    "Va",
    "Vb",
    "VIa",
    "VIb",
    "VIc",
    "VII",
]
PLACES = ("whole", "surface", "section")

_BY_KEY = {code.lower(): code for code in TYPES}
_PLACE_WORDS = {"surface": "surface", "oberflache": "surface", "section": "section", "coupe": "section"}
_ANY = rf"(?:{'|'.join(_BY_KEY)})\b"
# These four are also ordinary words, so they count only after "type" or a place.
_UNMISTAKABLE = rf"(?!(?:id|ie|va|via)\b){_ANY}"
_MENTION = re.compile(
    rf"\b(?:(?P<place>{'|'.join(_PLACE_WORDS)})[ :=(]{{1,4}}(?:de )?(?:type?[ :]{{1,3}})?"
    rf"|(?:types?|typ|tipo|daudon|morpholog\w{{1,5}})[ :=]{{1,4}}|(?={_UNMISTAKABLE}))"
    rf"(?P<codes>{_ANY}(?: ?(?:[+/,&]|and|et) ?{_ANY})*)"
    rf"(?: (?:en|on the|in) (?P<after>{'|'.join(_PLACE_WORDS)})\b)?"
)


class DaudonType(NamedTuple):
    place: str
    code: str


def parse_types(text: str, place: str) -> tuple[DaudonType, ...]:
    """A field that holds types and nothing else, such as 'Ia + IIb'."""
    words = [word for word in re.findall(r"\w+", text) if word.lower() not in ("type", "and", "et")]
    for word in words:
        if word.lower() not in _BY_KEY:
            raise Refusal(f"'{word[:40]}' is not a Daudon type. They run from Ia to VII; join several with +.")
    return tuple(DaudonType(place, _BY_KEY[word.lower()]) for word in words)


def take_types(text: str) -> tuple[tuple[DaudonType, ...], str]:
    """The types that a report mentions, and its `plain` text without them."""
    found: list[DaudonType] = []

    def take(mention: re.Match[str]) -> str:
        found.extend(parse_types(mention["codes"], _PLACE_WORDS.get(mention["place"] or mention["after"], "whole")))
        # In "Surface: Ia, whewellite" the place also heads a layer.
        return f"{mention['place']}: " if mention["place"] else " "

    rest = _MENTION.sub(take, re.sub(r"[^\S\n]+", " ", plain(text)))
    return tuple(found), rest
