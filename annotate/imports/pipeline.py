"""Carries a plan out. Each file goes in whole or not at all, so a run that is cut short can simply be repeated."""

import logging
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import Error as DatabaseError
from django.db import transaction

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.services import Intake, confirm_blanking
from annotate.cases.services.intake import state_spacing, take_in_placed
from annotate.imports.annotations.services import take_annotations
from annotate.imports.grades import grade_listed
from annotate.imports.lab_results import Problem, record_lab_results
from annotate.imports.models import Import, Outcome
from annotate.imports.papillae import mark_listed, send_untraced
from annotate.imports.patients import Register
from annotate.imports.planning import Entry, Plan
from annotate.runtime import locks, outages
from mlcore.errors import Refusal
from mlcore.formats.matching import stem

Progress = Callable[[int, int, str], None]
Summary = dict[str, Any]
logger = logging.getLogger(__name__)


def carry_out(plan: Plan, owner: Import, progress: Progress, by: User | None = None) -> Summary:
    # A withdrawal waits for this lock, because the next file could bring its patient back.
    with locks.meanwhile("import", owner.pk):
        return _carry_out(plan, owner, progress, by)


def _carry_out(plan: Plan, owner: Import, progress: Progress, by: User | None) -> Summary:
    study = owner.batch.study
    taken, failures = _take_files(plan, owner, progress)
    if owner.approve:
        ids = [intake.recording.pk for _, intake in taken]
        confirm_blanking(recordings=study.recordings.filter(pk__in=ids), user=by)
    rows = [(intake.recording, entry.case) for entry, intake in taken]
    lab_results, problems = 0, list[Problem]()
    if not _is_own_export(plan, taken):
        lab_results, problems = record_lab_results(study=study, user=by, sheets=plan.lab_sheets, rows=rows)
    pictures = [(intake.recording, intake.frames, entry.case) for entry, intake in taken]
    papillae, unmarked = mark_listed(pictures)
    marked = set(papillae)
    listed = [(frame, case) for _, frames, case in pictures for frame in frames if frame in marked]
    problems += unmarked + grade_listed(study, listed, by)
    annotations = None
    if plan.annotations.sources:
        annotations, broken = take_annotations(
            batch=owner.batch,
            found=plan.annotations,
            frames={entry.name: intake.frames for entry, intake in taken},
            columns={entry.name: entry.case.cells for entry, _ in taken},
            label=owner.label,
            approve=owner.approve,
            user=by,
            progress=progress,
        )
        failures |= broken
    send_untraced(study, papillae)
    summary = {
        # An upload is imported once, so what a killed attempt brought in counts. A command may be run again.
        "added": sum(
            intake.created if owner.fingerprint else _is_ours(owner, entry, intake) for entry, intake in taken
        ),
        "recordings": len({recording.pk for recording, _ in rows}),
        "frames": len({frame.pk for _, intake in taken for frame in intake.frames}),
        "patients": len({frame.patient_id for _, intake in taken for frame in intake.frames}),
        "lab_results": lab_results,
        "failed": len(failures),
        "annotations": annotations,
    }
    _finish(owner, summary, taken, failures, plan.left_out + problems, by)
    return summary


def _is_ours(owner: Import, entry: Entry, intake: Intake) -> bool:
    """An earlier attempt at this batch may have brought it in."""
    return (intake.recording.batch_id, intake.recording.source_name) == (owner.pk, entry.name)


def _is_own_export(plan: Plan, taken: list[tuple[Entry, Intake]]) -> bool:
    """The study has every picture under another name. Its specimens, which an export numbers, must not come twice."""
    renamed = [stem(intake.recording.source_name) != stem(entry.name) for entry, intake in taken]
    return bool(plan.lab_sheets and renamed) and all(renamed)


def _take_files(plan: Plan, owner: Import, progress: Progress) -> tuple[list[tuple[Entry, Intake]], dict[str, str]]:
    register, taken, failures = Register(owner, plan.entries), [], dict(plan.failures)
    for done, entry in enumerate(plan.entries):

        def within(step: int, steps: int, done: int = done) -> None:
            progress(done, len(plan.entries), f"Choosing frames, {100 * step // steps}%" if step else "Reading files")

        within(0, 1)
        try:
            place = partial(register.place, entry)
            intake = take_in_placed(
                path=entry.path,
                name=entry.name,
                place=place,
                batch=owner.batch,
                progress=within,
                allow_grey=owner.allow_grey,
            )
            taken.append((entry, intake))
            if entry.case.spacing:
                state_spacing(intake.recording, entry.case.spacing, magnified=entry.case.spacing_at == "detector")
        except DatabaseError:
            raise
        except Exception as error:
            failures[entry.name] = _cause(error)
    return taken, failures


def _cause(error: Exception) -> str:
    """Whatever a decoder makes of one strange file, the others go in."""
    if isinstance(error, Refusal):
        return str(error)
    if (outage := outages.cause(error)) == outages.DISK_FULL:
        raise Refusal("The disk is full. Make room and import again: it goes on from where it stopped.") from error
    if outage:
        # The file is not to blame, and its upload must not be thrown away.
        raise error
    # Without the error's own text, which may hold the file's name.
    logger.error("A file failed with %s.\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return f"The file could not be read ({type(error).__name__})."


@transaction.atomic
def _finish(
    owner: Import,
    summary: Summary,
    taken: list[tuple[Entry, Intake]],
    failures: dict[str, str],
    problems: list[Problem],
    by: User | None,
) -> None:
    owner.summary = summary
    owner.save(update_fields=["summary"])
    owner.outcomes.all().delete()
    outcomes = [
        *(Outcome(name=name, state=Outcome.State.FAILED, cause=cause) for name, cause in sorted(failures.items())),
        *(Outcome(name=name, state=Outcome.State.PARTIAL, cause=cause) for name, cause in problems),
    ]
    for entry, intake in taken:
        state = Outcome.State.ADDED if _is_ours(owner, entry, intake) else Outcome.State.PRESENT
        outcomes.append(Outcome(name=entry.name, state=state, recording=intake.recording, frames=len(intake.frames)))
    for outcome in outcomes:
        outcome.owner = owner
    Outcome.objects.bulk_create(outcomes, batch_size=5000)
    audit.record("imported", owner.batch, by=by, study_id=owner.batch.study_id)
