"""Bytes as text."""

import unicodedata
from collections.abc import Sequence

from mlcore.errors import Refusal

_AS_EDITORS_SAVE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def text_of(data: bytes, encodings: Sequence[str] = _AS_EDITORS_SAVE) -> str:
    import chardet  # slow to load, and most processes read no table

    found = chardet.detect(
        data, include_encodings=encodings, max_bytes=max(len(data), 1), no_match_encoding=encodings[-1]
    )
    try:
        return composed(data.decode(found["encoding"] or ""))
    except (LookupError, UnicodeError):
        raise Refusal("This is not a table or text that can be read. Save it as UTF-8, or a table as XLSX.") from None


def composed(text: str) -> str:
    """macOS stores an accent apart from its letter, and the same name would then be another."""
    return unicodedata.normalize("NFC", text)
