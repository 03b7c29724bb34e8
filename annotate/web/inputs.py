"""Values that neither PostgreSQL nor a page can hold are refused at the door, for every address at once."""

import re
from collections.abc import Mapping
from typing import IO, Any

from rest_framework.parsers import JSONParser

from mlcore.errors import Refusal

LARGEST_NUMBER = 2**63 - 1
DEEPEST_JSON = 32
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_TOO_DEEP = f"JSON may be nested at most {DEEPEST_JSON} deep."


def check(value: object, depth: int = 0) -> None:
    if isinstance(value, str):
        # A mask is megabytes of ASCII, which this passes over far faster than a search would.
        if "\0" in value or (not value.isascii() and _NOT_TEXT.search(value)):
            raise Refusal("Text cannot hold a NUL character or half of a surrogate pair.")
    elif isinstance(value, int | float):
        if not abs(value) <= LARGEST_NUMBER:
            raise Refusal("A number is too large.")
    elif isinstance(value, list | tuple | dict):
        if depth == DEEPEST_JSON:
            raise Refusal(_TOO_DEEP)
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            check(inner, depth + 1)


class CheckedJSONParser(JSONParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        try:
            data = super().parse(stream, media_type, parser_context)
        except RecursionError:
            raise Refusal(_TOO_DEEP) from None
        check(data)
        return data
