"""The two ways into the pipeline: a path on this machine, and uploaded files."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F

from annotate.accounts.models import User
from annotate.cases.models import Batch
from annotate.imports import uploads
from annotate.imports.annotations import labels
from annotate.imports.modality import modality_of
from annotate.imports.models import Import
from annotate.imports.pipeline import Progress, Summary, carry_out
from annotate.imports.planning import Naming, Plan, make_plan
from annotate.imports.scratch import scratch_folder
from annotate.jobs.running import Run
from annotate.jobs.services import JobKind, enqueue
from annotate.runtime import outages
from annotate.studies.models import Study
from annotate.studies.services import find_study
from mlcore.errors import Refusal

IMPORT = JobKind("Import", "annotate.imports.services.import_uploads", queue="media", priority=10)


def import_path(
    *,
    source: Path,
    study_name: str,
    naming: Naming,
    label: str = "",
    approve: bool = False,
    allow_grey: bool = False,
    modality: str = "",
    progress: Progress,
) -> tuple[Import, Summary]:
    """Runs in this process, since a worker on another host could not see the path.

    Creates the study if it is new, of the modality that the files show unless one is given.
    """
    wanted = Import(
        title=source.name.encode(errors="replace").decode(),
        label=label,
        approve=approve,
        allow_grey=allow_grey,
        **asdict(naming),
    )
    try:
        wanted.clean_fields(exclude=["batch", "title", "job", "summary"])
    except ValidationError as error:
        name, causes = error.message_dict.popitem()
        raise Refusal(f"--{name}: {causes[0]}") from error
    labels.check_name(label.strip())
    with scratch_folder() as scratch:
        plan = make_plan(source, scratch, naming)
        paths = [entry.path for entry in plan.entries]
        study = find_study(
            study_name, create=lambda: modality or (Study.Modality.ENDOSCOPY if allow_grey else modality_of(paths))
        )
        if modality and modality != study.modality:
            raise Refusal(f"The modality of {study.slug} is {study.modality}. For {modality}, name another study.")
        owner = _open(wanted, study, plan)
        return owner, carry_out(plan, owner, progress)


@transaction.atomic
def _open(owner: Import, study: Study, plan: Plan) -> Import:
    """The same files for the same patients go on in the batch that they began."""
    sizes = [(name, path.stat().st_size) for name, path in plan.tree.files.items()]
    asked = [study.pk, owner.title, asdict(_naming(owner)), sizes]
    owner.fingerprint = hashlib.sha256(json.dumps(asked).encode()).hexdigest()
    Study.objects.select_for_update(no_key=True).get(pk=study.pk)
    owner.batch = Batch.objects.filter(imported__fingerprint=owner.fingerprint).first() or study.batches.create()
    owner.save()
    return owner


@transaction.atomic
def start(*, owner: Import, by: User, without_unfinished: bool = False, **choices: Any) -> Import:
    """Queue the import of uploaded files, with any choices that have changed. Asking twice starts it once."""
    owner = Import.objects.select_for_update().get(pk=owner.pk)
    if owner.state not in ("uploading", "stopped"):
        return owner
    if not without_unfinished and (unfinished := owner.uploads.filter(received__lt=F("size")).first()):
        raise Refusal(f"{unfinished.name} has not arrived in full. Send the rest, or import without it.")
    for name, value in choices.items():
        setattr(owner, name, value)
    labels.check_name(owner.label)
    owner.job = enqueue(IMPORT, study=owner.batch.study, by=by, batch=owner.pk)
    owner.save()
    return owner


def import_uploads(run: Run) -> Summary:
    owner = Import.objects.select_related("batch__study").get(pk=run.job.arguments["batch"])
    if owner.summary is None:
        with scratch_folder() as scratch:
            carry_out(_plan_uploads(owner, scratch, run), owner, run.progress, by=run.job.started_by)
    uploads.delete_parts(owner.pk)
    owner.uploads.all().delete()
    return owner.summary or {}


def _plan_uploads(owner: Import, scratch: Path, run: Run) -> Plan:
    arrived, tree = scratch / "arrived", scratch / "tree"
    arrived.mkdir()
    tree.mkdir()
    # Asked first, since a file may be finished after it has been passed over.
    unfinished = list(owner.uploads.filter(received__lt=F("size")).values_list("name", flat=True))
    megabytes = sum(owner.uploads.values_list("received", flat=True)) >> 20
    try:
        for copied in uploads.fetch_files(owner, arrived):
            run.progress(copied >> 20, megabytes, "Fetching the upload, in MB")
    except OSError as error:
        outages.refuse_unless_store_away(error, "The worker cannot put the upload together")
    # One chosen folder or zip imports as it would from the command line.
    chosen = list(arrived.iterdir())
    source = chosen[0] if len(chosen) == 1 else arrived
    plan = make_plan(source, tree, _naming(owner))
    plan.failures.update({name: "The upload did not finish." for name in unfinished if not (arrived / name).exists()})
    return plan


def _naming(owner: Import) -> Naming:
    return Naming(owner.patient, owner.procedure, owner.patient_folders, owner.patient_prefix)
