"""Lets a benchmark that was stopped resume where it was."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

_FOLDER: ContextVar[Path] = ContextVar("folder")


@contextmanager
def kept_in(folder: Path) -> Iterator[None]:
    """Only a run that finishes forgets its stages, so every complete report is measured afresh."""
    folder.mkdir(parents=True, exist_ok=True)
    _FOLDER.set(folder)
    yield
    shutil.rmtree(folder)


def stage(name: str, measure: Callable[[], Any]) -> Any:
    """The JSON result of `measure`, or of the stopped run's. Times that are compared belong in one stage."""
    path = _FOLDER.get() / f"{quote_plus(name)}.json"
    if not path.exists():
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(measure()))
        partial.rename(path)
    return json.loads(path.read_text())
