"""Which kind of study an import's files call for."""

from collections import Counter
from pathlib import Path

from annotate.studies.models import Study
from mlcore.errors import Refusal
from mlcore.media.kinds import Kind, kind_of
from mlcore.media.opening import open_media

_FILES_LOOKED_AT = 9


def modality_of(paths: list[Path]) -> Study.Modality:
    """By the majority of a few files, spread through the import."""
    kinds = Counter(_kind(path) for path in paths[:: len(paths) // _FILES_LOOKED_AT + 1])
    return Study.Modality.RADIOGRAPH if kinds[Kind.RADIOGRAPH] > kinds[Kind.COLOUR] else Study.Modality.ENDOSCOPY


def _kind(path: Path) -> Kind | None:
    try:
        with open_media(path) as media:
            return kind_of(media)
    except (Refusal, OSError):  # It fails with its cause when its turn comes.
        return None
