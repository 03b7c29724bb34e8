"""Compares what people were told with what is stored. Each check lists the breaches that it finds."""

import hashlib
import io
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
import safetensors
from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from PIL import Image

from annotate.accounts.models import AuditEvent
from annotate.cases.models import Footage, Frame, Recording
from annotate.imports.models import Import
from annotate.jobs.models import Job
from annotate.learning.models import ModelVersion
from annotate.sam.models import CachedEmbedding
from annotate.tracing.models import Revision, Tracing
from benchmarks.faults.people import Ledger
from mlcore.media.encoding import pixel_hash

_WITNESS = """
CREATE TABLE IF NOT EXISTS job_endings (job bigint);
CREATE OR REPLACE FUNCTION note_ending() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO job_endings VALUES (NEW.id); RETURN NULL; END';
CREATE OR REPLACE TRIGGER note_ending AFTER UPDATE ON jobs_job FOR EACH ROW
    WHEN (NEW.finished_at IS DISTINCT FROM OLD.finished_at) EXECUTE FUNCTION note_ending();
"""


def witness_endings() -> None:
    """A job's row shows only its last ending, so the scratch database notes every one."""
    with connection.cursor() as cursor:
        cursor.execute(_WITNESS)


def edits(ledger: Ledger) -> Iterator[str]:
    for tracing, told in ledger.edits.items():
        rows = Revision.objects.filter(tracing=tracing, refused=False).values_list("pk", "shapes__mask")
        stored = set(rows)
        yield from (f"revision {revision} is lost or changed" for revision, _ in set(told) - stored)
        yield from (f"revision {revision} was never acknowledged" for revision, _ in stored - set(told))
        if told and not Tracing.objects.filter(pk=tracing, head=told[-1][0]).exists():
            yield f"tracing {tracing} is not at its last edit"


def jobs_ended(ledger: Ledger) -> Iterator[str]:
    jobs = Job.objects.filter(study__in=ledger.studies).exclude(pk__in=ledger.stopped)
    yield from (
        f"job {job.pk} ({job.title}) is {job.state}: {job.message}" for job in jobs.exclude(state=Job.State.DONE)
    )


def jobs_once(ledger: Ledger) -> Iterator[str]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT job FROM job_endings GROUP BY job HAVING count(*) > 1")
        yield from (f"job {job} ended more than once" for (job,) in cursor.fetchall())
    models = Counter(ModelVersion.objects.values_list("run", flat=True))
    for jobs in ledger.presses:
        if len(jobs) > 1:
            yield f"pressing Retrain twice gave the jobs {sorted(jobs)}"
        yield from (
            f"run {job} left {models[job]} models" for job in jobs if models[job] != (job not in ledger.stopped)
        )


def imports(ledger: Ledger) -> Iterator[str]:
    for batch, names in ledger.imports.items():
        recordings, owner = Recording.objects.filter(batch=batch), Import.objects.filter(pk=batch).first()
        if owner is None or owner.summary is None or owner.summary["failed"]:
            yield f"import {batch} is not done"
            continue
        confirmed = recordings.exclude(confirmed_at=None).values_list("source_name", flat=True)
        if sorted(Path(name).name for name in confirmed) != names:
            yield f"import {batch} does not hold each of its files once"
        if owner.summary["added"] != len(names):
            yield f"import {batch} says that it added {owner.summary['added']} of {len(names)}"
        tracings = Tracing.objects.ground_truth().filter(frame__recording__batch=batch)
        revisions = Revision.objects.filter(tracing__in=tracings)
        traced = sum(name.endswith(".png") for name in names) if owner.summary["annotations"] else 0
        if (tracings.count(), revisions.count()) != (traced, traced):
            yield f"import {batch} does not hold each of its masks once"
        if AuditEvent.objects.filter(action="imported", subject_id=str(batch)).count() != 1:
            yield f"import {batch} is not in the audit log once"


def half_written(recordings: QuerySet[Recording], models: QuerySet[ModelVersion]) -> Iterator[str]:
    """This must find nothing at any moment, even straight after a kill."""
    yield from (f"recording {each.pk} has no frames" for each in recordings.filter(frames=None))
    for recording in recordings:
        yield from _unless(recording.original, lambda data: hashlib.sha256(data).hexdigest(), recording.file_hash)
    for frame in Frame.objects.filter(recording__in=recordings):
        yield from _unless(frame.picture, lambda data: pixel_hash(_pixels(data)), frame.pixel_hash)
        yield from _unless(frame.thumbnail, _pixels)
    for footage in Footage.objects.filter(recording__in=recordings).exclude(playback=""):
        yield from _unless(footage.playback, lambda data: list(av.open(io.BytesIO(data), "r").decode(video=0)))
    for embedding in CachedEmbedding.objects.filter(frame__recording__in=recordings):
        yield from _unless(embedding.file, safetensors.deserialize)
    for model in models:
        yield from _unless(model.weights, safetensors.deserialize)


def files(ledger: Ledger) -> Iterator[str]:
    yield from ledger.glimpsed
    yield from half_written(
        Recording.objects.filter(study__in=ledger.studies), ModelVersion.objects.filter(study__in=ledger.studies)
    )


CHECKS: dict[str, Callable[[Ledger], Iterator[str]]] = {
    "acknowledged edits lost or doubled": edits,
    "jobs stuck or failed": jobs_ended,
    "jobs finished twice": jobs_once,
    "imports doubled or incomplete": imports,
    "half-written models or files in use": files,
}


def breaches(ledger: Ledger) -> dict[str, list[str]]:
    return {name: list(check(ledger)) for name, check in CHECKS.items()}


def blind(ledger: Ledger) -> list[str]:
    """The checks that miss damage which is planted for them, and then undone."""
    batch = min(ledger.imports)
    job = Job.objects.filter(pk=Import.objects.get(pk=batch).job_id or 0)
    tracing, told = max(ledger.edits.items(), key=lambda pair: len(pair[1]))
    model = ModelVersion.objects.filter(study__in=ledger.studies, live=True).first()
    file = model.weights if model else Recording.objects.filter(batch=batch)[0].original
    damage: dict[Callable[[Ledger], Iterator[str]], Callable[[], object]] = {
        edits: lambda: Revision.shapes.through.objects.filter(revision__tracing=tracing, revision=told[0][0]).delete(),
        jobs_ended: lambda: job.update(state=Job.State.RUNNING),
        jobs_once: lambda: job.update(finished_at=Now()),
        imports: lambda: Recording.objects.filter(batch=batch).update(source_name="the same.png"),
        files: lambda: Path(file.path).write_bytes(Path(file.path).read_bytes()[:-1]),
    }
    missed = []
    for name, check in CHECKS.items():
        before = set(check(ledger))
        with _undone(Path(file.path)):
            damage[check]()
            missed += [] if set(check(ledger)) - before else [name]
    return missed


@contextmanager
def _undone(file: Path) -> Iterator[None]:
    whole = file.read_bytes()
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
    file.write_bytes(whole)


def _pixels(data: bytes) -> Any:
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def _unless(file: Any, read: Callable[[bytes], object], expected: str = "") -> Iterator[str]:
    try:
        found = read(Path(file.path).read_bytes())
    except Exception as error:
        yield f"{file.name} cannot be read ({type(error).__name__})"
    else:
        if expected and found != expected:
            yield f"{file.name} is not what its row says"
