"""Papillae that an import's `frames.csv` names, in the columns `kidney` (or `side`), `pole` and `papilla`."""

from collections.abc import Iterable, Mapping, Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef

from annotate.cases.models import Frame, Recording, Side
from annotate.imports.annotations.models import StagedSheet
from annotate.papillae import services
from annotate.papillae.models import MOST_PER_POLE, Papilla, Representative
from annotate.studies.models import Study
from mlcore.datasets.frames_table import Case
from mlcore.errors import Refusal
from mlcore.labs.values import SIDES
from mlcore.tables import as_code, column_key

_POLES = {
    **dict.fromkeys(("upper", "u", "up", "superior"), "upper"),
    **dict.fromkeys(("middle", "m", "mp", "mid", "interpolar"), "middle"),
    **dict.fromkeys(("lower", "l", "lp", "inferior"), "lower"),
}
_NUMBERS = {str(number): number for number in range(1, MOST_PER_POLE + 1)}


def mark_listed(
    files: Iterable[tuple[Recording, Sequence[Frame], Case]],
) -> tuple[list[Frame], list[tuple[str, str]]]:
    """Have each picture represent the papilla that its row names. Gives them, and the rows that failed with why."""
    problems, marked = [], []
    # Rows that give no number take those that are left.
    for recording, frames, case in sorted(files, key=lambda file: not file[2].cells.get("papilla")):
        try:
            if case.cells.get("pole") or case.cells.get("papilla"):
                marked += _mark(recording, frames, case.cells)
        except Refusal as refusal:
            problems.append((case.row, f"Its papilla was left out. {refusal}"))
    return marked, problems


@transaction.atomic
def send_untraced(study: Study, marked: Sequence[Frame]) -> None:
    """Queue those that came with no tracing, nor with one that waits for its preview to be confirmed."""
    bare = study.frames.filter(pk__in=[frame.pk for frame in marked], tracings__isnull=True)
    if waiting := list(bare.exclude(Exists(StagedSheet.objects.filter(frame=OuterRef("pk"))))):
        services.send_to_tracers(study, waiting)
        services.prefill_all(study)


@transaction.atomic
def _mark(recording: Recording, frames: Sequence[Frame], cells: Mapping[str, str]) -> list[Frame]:
    side = SIDES.get(column_key(cells.get("kidney") or cells.get("side", "")))
    pole = _POLES.get(column_key(cells.get("pole", "")).removesuffix(" pole"))
    written = as_code(cells.get("papilla", ""))
    number = _NUMBERS.get(written.lstrip("0"))
    if side not in Side.values:
        raise Refusal("Write left or right under 'kidney' or 'side'.")
    if not pole:
        raise Refusal("Write upper, middle or lower under 'pole'.")
    if written and not number:
        raise Refusal(f"Write a number from 1 to {MOST_PER_POLE} under 'papilla', or nothing.")
    if recording.radiograph or len(frames) != 1:
        raise Refusal("A row can name the papilla of a single endoscopic picture only. Mark the others under Papillae.")
    place = {"procedure_id": recording.procedure_id, "side": side, "pole": pole}
    same_pole = Papilla.objects.filter(**place)
    if not number and Representative.objects.filter(frame=frames[0], papilla__in=same_pole).exists():
        return list(frames)
    if not (papilla := same_pole.filter(number=number or 0).first()):
        services.place(papilla := Papilla(**place), number)
    services.represent(papilla, frames[0])
    return list(frames)
