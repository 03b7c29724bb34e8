"""What a withdrawal means for models. Weights cannot unlearn a patient, so the models stay, and are marked."""

from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotate.cases.models import Patient, Procedure
from annotate.learning import journal
from annotate.learning.models import ModelVersion, SnapshotFrame, SnapshotSpecimen, TrainingRun
from annotate.withdrawal import files
from mlcore import recipes


def models_that_saw(patient: Patient) -> QuerySet[ModelVersion]:
    """Validation patients count, because they tune and choose models."""
    theirs = SnapshotFrame.objects.filter(frame__patient=patient).exclude(split=Patient.Split.TEST)
    return ModelVersion.objects.filter(snapshot__in=theirs.values("snapshot"))


def forget(patient: Patient) -> set[str]:
    """Gives the files to delete."""
    saw = set(models_that_saw(patient).values_list("pk", flat=True))
    shown = set(SnapshotFrame.objects.filter(frame__patient=patient).values_list("snapshot", "split"))
    snapshots = {snapshot for snapshot, _ in shown}
    specimens = SnapshotSpecimen.objects.filter(result__specimen__procedure__patient=patient)
    counted = set(specimens.values_list("snapshot", "split"))
    others = Procedure.objects.filter(patient__study=patient.study_id).exclude(patient=patient)
    own_scopes = set(patient.procedures.exclude(scope__in=others.values("scope")).values_list("scope", flat=True))
    doomed = set()
    for version in ModelVersion.objects.filter(snapshot__in=snapshots).select_for_update(no_key=True):
        version.withdrawn_patients += version.pk in saw
        for split, scores in version.scores.items():
            # A confusion matrix counts each lab result, which the remaining specimens would give away.
            if scores and version.task == recipes.COMPOSITION and (version.snapshot_id, split) in counted:
                version.scores[split], version.scores_withdrawn = {}, True
            # The agreement of coverage plots each frame's own figures.
            if version.judged_as == recipes.SEGMENTATION and (version.snapshot_id, split) in shown:
                for label in scores.values():
                    label.pop("coverage", None)
        _drop_scopes(version.scores, own_scopes)
        # Its model card has to change.
        doomed.add(str(version.package))
        version.package = ""
        version.save(update_fields=["withdrawn_patients", "scores", "scores_withdrawn", "package"])

    used = TrainingRun.frames.through.objects.filter(trainingrun=OuterRef("pk"), frame__patient=patient)
    runs = TrainingRun.objects.filter(Q(job__finished_at__isnull=False) | Exists(used), job__study=patient.study_id)
    runs.update(checkpoints={}, marks=[])
    return (doomed - {""}) | files.under_each(journal.FOLDER, runs.values_list("pk", flat=True))


def _drop_scopes(scores: Any, scopes: set[str]) -> None:
    """A score for a scope that only this patient had is a score of this patient."""
    if isinstance(scores, dict):
        for scope in scopes:
            scores.get("scopes", {}).pop(scope, None)
        for inner in scores.values():
            _drop_scopes(inner, scopes)
