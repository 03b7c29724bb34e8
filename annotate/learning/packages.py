"""A model for use elsewhere: a zip of its card and its ONNX graph, or else its weights."""

import json
import tempfile
import zipfile
from collections.abc import Mapping
from typing import IO, Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Count
from django.template.loader import render_to_string

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.models import Patient
from annotate.jobs.models import Job
from annotate.jobs.running import Run
from annotate.jobs.services import JobKind, enqueue
from annotate.learning import results
from annotate.learning.models import ModelVersion
from annotate.learning.shots import loaded
from mlcore import recipes
from mlcore.errors import Refusal

CONVERT = JobKind("Convert to ONNX", "annotate.learning.packages.convert", Job.Queue.TRAIN, 1, joins_running=True)
_INNER = ("bone_segmenter", "masked_labels")
"""Settings that only the model itself can read."""


def has_onnx(version: ModelVersion) -> bool:
    """A classifier is not one network: it cuts out the stone, and pools over a specimen's frames.

    Nor is the KUB paper's method, which masks bones and cuts out patches.
    """
    return version.task != recipes.COMPOSITION and version.recipe != "kub-resnet50"


def request_package(*, version: ModelVersion, by: User | None) -> Job:
    if not has_onnx(version):
        raise Refusal(f"{version} has no ONNX form, so it needs no converting. Download it as it is.")
    return enqueue(CONVERT, study=version.study, by=by, model=version.pk)


def last_conversion(version: ModelVersion) -> Job | None:
    return version.study.jobs.filter(handler=CONVERT.handler, arguments__model=version.pk).order_by("pk").last()


def open_package(*, version: ModelVersion, by: User | None) -> "IO[bytes] | File[Any]":
    if has_onnx(version) and not version.package:
        raise Refusal(f"{version} has not been converted to ONNX yet.")
    audit.record("downloaded", version, by=by, study_id=version.study_id)
    if has_onnx(version):
        return version.package.open("rb")
    with version.weights.open("rb") as weights:
        stored = {"model.safetensors": weights.read(), "settings.json": json.dumps(version.settings, indent=2)}
    kind = "classifier" if version.task == recipes.COMPOSITION else version.judged_as
    usage = render_to_string(f"learning/{kind}_usage.md", {"version": version}).strip()
    return _zipped(stored | {"README.md": card(version, usage)})


def _zipped(files: Mapping[str, bytes | str]) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    file.seek(0)
    return file


def file_name(version: ModelVersion) -> str:
    return f"{version.task}-{version.number}.zip"


def convert(run: Run) -> None:
    version = ModelVersion.objects.get(pk=run.job.arguments["model"])
    run.progress(0, 0, str(version))
    model = loaded(version)
    with _zipped({"model.onnx": model.to_onnx(), "README.md": card(version, model.onnx_usage)}) as file:
        name = f"models/{version.study_id}/{version.pk}-onnx.zip"
        default_storage.delete(name)
        name = default_storage.save(name, File(file))
    with run.finishing():
        if not ModelVersion.objects.filter(pk=version.pk, scores=version.scores).update(package=name):
            raise Refusal("Patients were merged meanwhile, which changed the model's scores. Convert it again.")


def card(version: ModelVersion, usage: str = "") -> str:
    """Markdown. It names no study, person, patient, scope or file, and gives only the month."""
    context = {
        "version": version,
        "recipe": recipes.recipe(version.recipe),
        "usage": usage,
        "labels": label_names(version),
        "settings": readable_settings(version),
        "used": used(version),
        "scores": map(results.in_words, version.main_scores(Patient.Split.TEST) + version.validation_scores),
    }
    return render_to_string("learning/card.md", context)


def label_names(version: ModelVersion, key: str = "labels") -> list[str]:
    """In the order of the model's channels."""
    names = dict(version.study.labels.values_list("pk", "name"))
    return [names.get(label, "(deleted)") for label in version.settings.get(key, [])]


def readable_settings(version: ModelVersion) -> list[tuple[str, str]]:
    named = {key: label_names(version, key) for key in ("labels", "used_for", "bone_labels") if key in version.settings}
    return readable({name: value for name, value in (version.settings | named).items() if name not in _INNER})


def readable(settings: dict[str, Any]) -> list[tuple[str, str]]:
    return [(name.replace("_", " "), _readable(value)) for name, value in settings.items()]


def used(version: ModelVersion) -> list[dict[str, Any]]:
    """For each split, how many patients, frames and lab results."""
    frames = version.snapshot.frames.values("split").annotate(
        frames=Count("pk"), patients=Count("frame__patient", distinct=True)
    )
    specimens = dict(version.snapshot.specimens.values_list("split").annotate(Count("pk")))
    return [
        {**row, "specimens": specimens.get(row["split"], 0)}
        for row in sorted(frames, key=lambda row: Patient.Split.values.index(row["split"]))
    ]


def _readable(value: object) -> str:
    if isinstance(value, list | dict):
        return ", ".join(map(_readable, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
