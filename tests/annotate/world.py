"""A study that holds one row of every kind that an address can name."""

from django.core.files.base import ContentFile

from annotate.accounts.services import invite
from annotate.cases.models import Recorder
from annotate.exports import services as exports
from annotate.imports import uploads
from annotate.imports.annotations.models import AnnotationSet, StagedSheet
from annotate.jobs import running
from annotate.jobs.models import Job
from annotate.jobs.services import enqueue
from annotate.labs.blinding import disclose
from annotate.labs.models import Disclosure
from annotate.labs.services import record_patient_result
from annotate.learning.models import ModelVersion, Round, Snapshot, TrainingRun
from annotate.learning.services import retrain
from annotate.review.services.decisions import approve
from annotate.rounds.models import Check, Outlook
from annotate.specimens.jobs import CATCH_UP
from annotate.specimens.models import Analysis
from annotate.studies.models import Role
from benchmarks.samples import import_file
from mlcore.synthetic import Clip, write_video
from mlcore.synthetic.films import kub
from tests import factories


def _film(study):
    made = kub(0, 48, 64)
    frame = factories.frame(study, made.picture)
    frame.levels.save("levels.png", ContentFile(made.film.png()))
    study.recordings.filter(pk=frame.recording_id).update(radiograph=True)
    return frame


def one_of_everything(study, users, folder):
    """For each user, ids by kind. The kinds that start with "own" are that user's work."""
    author = factories.member(study)
    frame = import_file(study, write_video(folder / "clip.mp4", Clip(width=160, height=120), seconds=0.5))[0]
    running.work_through(Job.objects.filter(handler__endswith="make_playback"))
    recording = frame.recording
    recording.refresh_from_db()
    recording.voxels.save("voxels", ContentFile(b"x"))
    tracing = factories.submitted(frame, author)
    factories.approved(factories.frame(study))
    invite(study=study, role=Role.TRACER, by=None)
    batch = uploads.declare(study=study, by=author, files=[{"name": "a.png", "size": 9, "modified": 0}], patient="p1")
    staged = {"group": 0, "closeness": 0, "shapes": [], "omissions": [], "can_flip": False}
    annotations = AnnotationSet.objects.create(batch=batch.batch, study=study, state="waiting", drawn=[[]])
    StagedSheet.objects.create(annotations=annotations, frame=frame, **staged)
    export = exports.start_export(study=study, format="csv", source_names=False, user=author)
    running.work_through(Job.objects.filter(pk=export.job_id))
    specimen = record_patient_result(patient=frame.patient, user=None, text="cystine").specimen
    for user in users:
        disclose([specimen.pk], user, Disclosure.Reason.WAIVED)
    rows = {
        "label": study.labels.last(),
        "invitation": study.invitations.get(),
        "membership": author.memberships.get(),
        "example": study.examples.create(picture=ContentFile(b"x", "example.jpg")),
        "job": export.job,
        "recorder": Recorder.objects.create(study=study, name="r", width=1, height=1, tags={}, found_outline=[]),
        "batch": batch,
        "last": recording,
        "recording": recording,
        "patient": frame.patient,
        "procedure": recording.procedure,
        "specimen": specimen,
        "frame": frame,
        "film": _film(study),
        "papilla": recording.papillae.create(procedure=recording.procedure, side="left", pole="upper", number=1),
        "tracing": tracing,
        "revision": tracing.head,
        "upload": batch.uploads.get(),
        "export": export,
        **_learnt(study, recording),
    }
    shared = {kind: row.pk for kind, row in rows.items()} | {"number": 1, "version": 1}
    return {user: shared | _own_work(study, user, author) for user in users}


def _learnt(study, recording):
    snapshot = Snapshot.objects.create(study=study, class_grouping="minerals")
    unscored = {"settings": {}, "seed": 0, "versions": {}, "scores": {"validation": {}, "test": {}}, "seconds": 1}
    model, classifier = (
        ModelVersion.objects.create(study=study, task=task, recipe=recipe, number=1, snapshot=snapshot, **unscored)
        for task, recipe in (("segmentation", "fast"), ("composition", "dino-colour"))
    )
    video = ContentFile(b"x", "overlay.mp4")
    analysis = Analysis.objects.create(recording=recording, segmenter=model, votes=[], video=video)
    analysis.looks.create(time_ms=0, masks={}, stone_share=0.5)
    made, picked = Round.objects.create(study=study, number=1, model=model), factories.frame(study)
    picked.assignments.create(study=study, round=made)
    study.frames.filter(pk=picked.pk).update(status="queued")
    seen = {"passes": 1, "pixel_hash": picked.pixel_hash, "look": {}, "masks": {}, "overlay": b"x"}
    Outlook.objects.create(frame=picked, model=model, **seen)
    disputed = factories.approved(factories.frame(study)).head
    other_view = {"label": study.labels.first(), "mask": factories.shape(picked)["mask"]}
    return {
        "snapshot": snapshot,
        "model": model,
        "classifier": classifier,
        "round": made,
        "picked_frame": picked,
        "run": TrainingRun.objects.get_or_create(job=retrain(study=study, by=None))[0],
        "dispute": Check.objects.create(revision=disputed, study=study, surprise=1, dice=0, **other_view),
        "specimen_job": enqueue(CATCH_UP, study=study),
    }


def _own_work(study, user, author):
    tracing = factories.submitted(factories.frame(study), user)
    review = approve(revision=factories.submitted(factories.frame(study), author).head, reviewer=user)
    return {"own_tracing": tracing.pk, "own_revision": tracing.head_id, "own_review": review.pk}
