"""A large study, made in SQL from a few real rows. Its frames share one picture, and one embedding."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from django.db import connection, transaction
from django.db.models import Model

from annotate.accounts.models import AuditEvent, User
from annotate.cases.models import Footage, Frame, Patient, Procedure, Recording, Specimen
from annotate.jobs.models import Job
from annotate.labs.classes import class_rule
from annotate.labs.models import Disclosure, LabResult
from annotate.learning.models import ModelVersion
from annotate.learning.services import COMPARE
from annotate.papillae import cohort
from annotate.papillae.models import Papilla, Representative
from annotate.review.models import Agreement, QueueEntry, Review
from annotate.rounds.models import Check
from annotate.sam.models import CachedEmbedding
from annotate.specimens.models import SpecimenPrediction, VisualCall
from annotate.tracing.models import Assignment, Revision, Shape, Tracing
from annotate.tracing.services.counts import frame_counts
from mlcore import masks
from mlcore.examples import Call
from mlcore.labs.reports import parse_report

FRAMES_EACH, TRACED_EACH = 100, 10
TRACINGS_A_WEEK = 1000
_TALLIED = (Frame, Tracing, Agreement)
_VECTOR_BYTES = 512


@dataclass(frozen=True)
class Pattern:
    """The real rows that the generated ones copy."""

    frame: Frame
    mask: str
    video: Recording
    classifier: ModelVersion
    tracers: list[User]
    reviewer: User
    """Has made some visual calls, and waived the rest."""


def grow(pattern: Pattern, patients: int) -> None:
    """Add patients, each with a video of 100 frames, 10 of them traced, and a specimen with a lab result."""
    with transaction.atomic(), _unchecked():
        _run("SELECT setseed(%s)", 1 / (1 + Patient.objects.count()))
        first = _cases(pattern, patients)
        _work(pattern, first[Frame], patients * TRACED_EACH)
        _findings(pattern, first, patients)
        _run("DROP TABLE work")
    # In a study that grew by hand, coverage was measured at each approval, and the tallies were folded along the way.
    cohort.patients_of(pattern.frame.study)
    frame_counts(pattern.frame.study)


def cache(embedding: CachedEmbedding, frames: Iterable[int]) -> None:
    """Leave only these of the generated frames in the embedding cache."""
    _run("DELETE FROM sam_cachedembedding WHERE file = %s AND id <> %s", embedding.file.name, embedding.pk)
    cached = "SELECT frame_id FROM sam_cachedembedding"
    source = f"cases_frame WHERE id IN ({', '.join(map(str, frames))}) AND id NOT IN ({cached})"
    _copy(embedding, source, frame_id="id", pixel_hash="pixel_hash", crop="crop")


def _cases(pattern: Pattern, patients: int) -> dict[type[Model], int]:
    study, each = pattern.frame.study, _series(patients)
    one_each: list[type[Model]] = [Patient, Procedure, Specimen, Recording]
    first = {model: _reserve(model, patients) for model in one_each}
    patient, procedure, specimen, recording = (f"{start} + n" for start in first.values())
    split = "CASE WHEN mod(n, 20) < 14 THEN 'train' WHEN mod(n, 20) < 17 THEN 'validation' ELSE 'test' END"
    _copy(Patient(study=study), each, id=patient, code=f"'g' || {patient}", split=split)
    _copy(Procedure(), each, id=procedure, patient_id=patient)
    _copy(Specimen(), each, id=specimen, procedure_id=procedure)
    _copy(pattern.video, each, id=recording, procedure_id=procedure, file_hash=_hash(recording))
    _copy(Footage.objects.get(recording=pattern.video), each, recording_id=recording)
    reports = ["cystine", "uric acid", *(f"{share}% COM, {100 - share}% COD" for share in range(55, 100, 5))]
    parts = f"'{json.dumps([parse_report(text).parts for text in reports])}'::jsonb -> mod(n, {len(reports)})"
    _copy(LabResult(), each, specimen_id=specimen, parts=parts)

    first[Frame] = _reserve(Frame, patients * FRAMES_EACH)
    noise = np.random.default_rng(0).normal(size=2**15).astype(np.float16).tobytes()
    _run("SELECT set_config('bench.noise', %s, true)", noise.hex())
    vector = f"substr((SELECT decode(current_setting('bench.noise'), 'hex')), 1 + 2 * mod(n, 32000), {_VECTOR_BYTES})"
    frame, is_traced = f"{first[Frame]} + n", f"mod(n, {FRAMES_EACH // TRACED_EACH}) = 0"
    _copy(
        pattern.frame,
        _series(patients * FRAMES_EACH),
        id=frame,
        patient_id=f"{first[Patient]} + n / {FRAMES_EACH}",
        recording_id=f"{first[Recording]} + n / {FRAMES_EACH}",
        time_ms=f"mod(n, {FRAMES_EACH}) * 2000",
        pixel_hash=_hash(frame),
        source_hash=_hash(frame),
        vector=vector,
        lot="random()",
        status=f"CASE WHEN {is_traced} THEN {_state(f'n / {FRAMES_EACH // TRACED_EACH}')} ELSE 'new' END",
    )
    return first


def _state(number: str) -> str:
    """Of 100 traced frames, 10 await review, 1 is returned and 89 are approved."""
    waiting = f"WHEN mod({number}, 10) = 9 THEN 'submitted' WHEN mod({number}, 100) = 8 THEN 'returned'"
    return f"CASE {waiting} ELSE 'approved' END"


def _work(pattern: Pattern, first_frame: int, traced: int) -> None:
    """A tracing has two revisions and two shapes. One frame in 10 was read twice, and one in 50 skipped first."""
    study, people = pattern.frame.study, [tracer.pk for tracer in pattern.tracers]
    labels = dict(study.labels.values_list("name", "pk"))
    stone, earlier = labels["stone"], study.tracings.count()
    # The last tracer has all the returned work, which would otherwise come first for the others.
    _run(f"""
        CREATE TEMPORARY TABLE work AS SELECT *, md5(id || 'a')::uuid AS base, md5(id || 'b')::uuid AS head,
            CASE state WHEN 'returned' THEN {people[-1]}
                ELSE (ARRAY{people})[1 + mod(n / 10 + n + read, {len(people) - 1})] END AS tracer
        FROM (
            SELECT n, read, {_reserve(Tracing, 3 * traced)} + 3 * n + read AS id,
                {_reserve(Shape, 6 * traced)} + 6 * n + 2 * read AS shape,
                {first_frame} + n * {FRAMES_EACH // TRACED_EACH} AS frame,
                (ARRAY[{_state("n")}, 'superseded', 'skipped'])[read + 1] AS state,
                CASE mod(n, 100) WHEN 5 THEN {labels["plug"]} ELSE {labels["papilla"]} END AS label,
                now() - ({earlier} + n) * interval '1 week' / {TRACINGS_A_WEEK} AS at
            FROM {_series(traced)}, generate_series(0, 2) AS read
            WHERE read = 0 OR read = 1 AND mod(n, 10) = 6 OR read = 2 AND mod(n, 50) = 7
        ) AS numbered ORDER BY id
    """)
    drawn, decided = "work WHERE state <> 'skipped'", "work WHERE state IN ('approved', 'returned')"
    own = {"id": "id", "frame_id": "frame", "tracer_id": "tracer", "state": "state"}
    _copy(Tracing(study=study), "work WHERE state = 'skipped'", **own)
    _copy(
        Tracing(study=study),
        drawn,
        **own,
        head_id="head",
        submitted_at="at",
        scorable="mod(n, 3) = 0",
        blind="mod(n, 10) = 6",
        active_ms="5000 - 40000 * ln(1 - random())",
        clicks="1 - 5 * ln(1 - random())",
        approved_labels=f"ARRAY[{stone}, label]",
        ever_returned="state = 'returned'",
    )
    revision, by = Revision(complete_labels=sorted(labels.values())), {"tracing_id": "id", "author_id": "tracer"}
    _copy(revision, drawn, id="base", created_at="at - interval '9 s'", **by)
    _copy(revision, drawn, id="head", created_at="at - interval '1 s'", base_id="base", **by)
    shape = Shape(mask=pattern.mask, area=masks.area(pattern.mask, pattern.frame.height, pattern.frame.width))
    _copy(shape, drawn, id="shape", frame_id="frame", number="1", label_id=str(stone), origin="'click'")
    _copy(shape, drawn, id="shape + 1", frame_id="frame", number="2", label_id="label", origin="'hand'")
    for holder, held in (("base", "shape"), ("head", "shape"), ("head", "shape + 1")):
        _copy(Revision.shapes.through(), drawn, revision_id=holder, shape_id=held)

    _copy(Assignment(study=study, done=True), "work WHERE read = 0", frame_id="frame", holder_id="tracer")
    _copy(Review(reviewer=pattern.reviewer), decided, revision_id="head", decision="state", created_at="at")
    _copy(QueueEntry(study=study), "work WHERE state = 'submitted'", frame_id="frame", doubt="random()")
    for label in ("NULL", str(stone), "label"):
        scores = {"label_id": label, "dice": "0.8 + mod(n, 17) / 100.0", "month": "date_trunc('month', at)"}
        _copy(Agreement(study=study), "work WHERE mod(n, 10) = 6", tracing_id="id", tracer_id="tracer", **scores)
    event = AuditEvent(study=study, subject_type="tracing.tracing")
    _copy(event, drawn, action="'submitted'", actor_id="tracer", subject_id="id", at="at")
    _copy(event, decided, action="state", actor_id=str(pattern.reviewer.pk), subject_id="id", at="at")
    job = Job(study=study, title=COMPARE.title, handler=COMPARE.handler, queue=COMPARE.queue, state=Job.State.DONE)
    _copy(job, "work WHERE mod(n, 3) = 0", key="md5(id::text)", finished_at="at")


def _findings(pattern: Pattern, first: dict[type[Model], int], patients: int) -> None:
    """Every approval is checked, and every specimen predicted. One in 10 is called, and one in 25 has papillae."""
    study, each, specimen = pattern.frame.study, _series(patients), f"{first[Specimen]} + n"
    check = Check(study=study, label=study.labels.first(), dice=0.5)
    disputed = {"surprise": "(mod(n, 100) = 1)::int"}
    _copy(check, "work WHERE state = 'approved' AND mod(n, 100) <> 1", revision_id="head", **disputed)
    check.mask = pattern.mask
    _copy(check, "work WHERE state = 'approved' AND mod(n, 100) = 1", revision_id="head", **disputed)

    commonest = str(class_rule(study).classify(parse_report("COM")).name)
    call = asdict(Call(commonest, 0.9, True, {commonest: 0.9, "cystine": 0.1}))
    answers = {"call": call, "baselines": {"commonest_class": call}, "descriptor": pattern.frame.vector}
    cover = f"{first[Frame]} + n * {FRAMES_EACH}"
    _copy(SpecimenPrediction(model=pattern.classifier, **answers), each, specimen_id=specimen, cover_id=cover)
    _copy(
        VisualCall(user=pattern.reviewer, composition="cystine"), f"{each} WHERE mod(n, 10) = 0", specimen_id=specimen
    )
    _copy(Disclosure(user=pattern.reviewer, reason=Disclosure.Reason.WAIVED), each, specimen_id=specimen)

    marked, papilla = f"{each}, generate_series(1, 4) AS place WHERE mod(n, 25) = 0", _reserve(Papilla, 5 * patients)
    within = {"procedure_id": f"{first[Procedure]} + n", "recording_id": f"{first[Recording]} + n"}
    _copy(Papilla(side="left", pole="upper"), marked, id=f"{papilla} + 5 * n + place", number="place", **within)
    shown = f"{cover} + place * {FRAMES_EACH // TRACED_EACH}"
    _copy(Representative(), marked, papilla_id=f"{papilla} + 5 * n + place", frame_id=shown)


def _copy(row: Model, source: str, **changes: str) -> None:
    """Insert a copy of `row` for each row of the SQL `source`. `changes` are SQL too, by column."""
    columns, values = dict(changes), list[Any]()
    for field in row._meta.concrete_fields:
        if not (field.column in changes or field.primary_key or field.generated):
            columns[str(field.column)] = "%s"
            values.append(field.get_db_prep_save(field.pre_save(row, add=True), connection))
    names = ", ".join(map(connection.ops.quote_name, columns))
    _run(f"INSERT INTO {row._meta.db_table} ({names}) SELECT {', '.join(columns.values())} FROM {source}", *values)


def _reserve(model: type[Model], count: int) -> int:
    """The first of so many ids that nothing else will take."""
    sequence = f"pg_get_serial_sequence('{model._meta.db_table}', 'id')"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT setval({sequence}, nextval({sequence}) + {count}) - {count}")
        return cursor.fetchone()[0]


@contextmanager
def _unchecked() -> Iterator[None]:
    """Foreign keys go unchecked, which halves the time. The tallies' triggers still run."""
    triggers = [(model._meta.db_table, each.get_pgid(model)) for model in _TALLIED for each in model._meta.triggers]  # type: ignore[union-attr]
    _run("SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL session_replication_role = replica")
    for table, name in triggers:
        _run(f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}")
    yield
    for table, name in triggers:
        _run(f"ALTER TABLE {table} ENABLE TRIGGER {name}")
    _run("SET CONSTRAINTS ALL DEFERRED; RESET session_replication_role")


def _series(count: int) -> str:
    return f"generate_series(0, {count - 1}) AS n"


def _hash(number: str) -> str:
    return f"lpad(to_hex({number}), 64, '0')"


def _run(sql: str, *values: Any) -> None:
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
