"""What reaches the log. Errors' and libraries' own words can quote a file's name, a DICOM tag or a patient's code."""

import logging
import os
import re
import traceback
from collections.abc import Iterator

_OURS = ("annotate.", "benchmarks.", "mlcore.", "workers.")
_WITH_TEMPLATES = ("celery", "django", "kombu")
"""These keep what varies in a message's arguments."""


class WithoutIdentifiers(logging.Formatter):
    """Says where something went wrong and of what kind it was."""

    def __init__(self) -> None:
        super().__init__()
        logging.captureWarnings(True)

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info and record.exc_info[1]
        heading = f"{self.formatTime(record)} {record.levelname} {record.name}: {_message(record)}"
        return "\n".join([heading, *_trace(error or None, set())])


def _message(record: logging.LogRecord) -> str:
    if record.name.startswith(_OURS):
        return record.getMessage()
    if match := getattr(getattr(record, "request", None), "resolver_match", None):
        return f"{getattr(record, 'status_code', '')} at {match.route}"
    if record.name.startswith(_WITH_TEMPLATES) and record.args:
        return re.sub(r"%(\(\w+\))?[\d.]*\w", "…", str(record.msg)).strip()
    if record.name == "py.warnings" and (origin := re.match(r".*?:\d+: \w+", record.getMessage())):
        return origin[0]
    return f"{record.pathname}:{record.lineno}"


def _trace(error: BaseException | None, seen: set[int]) -> Iterator[str]:
    if error is None or id(error) in seen:
        return
    yield from _trace(error.__cause__ or error.__context__, seen | {id(error)})
    yield "".join(["Traceback:\n", *traceback.format_tb(error.__traceback__)]).rstrip()
    cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else ""
    yield f"{type(error).__module__}.{type(error).__name__} {cause}".rstrip()
