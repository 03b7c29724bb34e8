"""Labelled pictures for the SAM benchmarks, and a study to put them in."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

from annotate.accounts.models import User
from annotate.cases.models import Batch, Frame
from annotate.cases.services import confirm_blanking, get_patient, get_procedure, take_in
from annotate.imports.modality import modality_of
from annotate.studies.models import Membership, Role, Study
from annotate.studies.services import create_study
from mlcore.errors import Refusal
from mlcore.masks import Mask


def held_back(data: Path) -> list[list[Path]]:
    """Each patient's pictures in file order, for the later half of the patients. The others served for tuning."""
    if not (data / "frames.csv").is_file():
        raise Refusal(f"{data} needs images/, masks/ and frames.csv.")
    patients: dict[str, list[Path]] = {}
    with (data / "frames.csv").open(encoding="utf-8-sig", newline="") as table:
        for row in csv.DictReader(table):
            patients.setdefault(row["patient"], []).append(data / "images" / row["file"])
    return [sorted(files) for files in patients.values()][len(patients) // 2 :]


def true_mask(picture: Path) -> Mask:
    return np.asarray(Image.open(picture.parents[1] / "masks" / f"{picture.stem}.png").convert("L")) > 0


def study_with_tracer(data: Path | None = None) -> tuple[Study, User]:
    modality = modality_of(sorted(data.glob("images/*")) if data else [])
    study, tracer = create_study(name="Benchmark", modality=modality), User.objects.create(username="tracer")
    Membership.objects.create(study=study, user=tracer, role=Role.TRACER)
    return study, tracer


def import_file(study: Study, path: Path) -> list[Frame]:
    procedure = get_procedure(patient=get_patient(study=study, code="p1"))
    batch = Batch.objects.create(study=study)
    frames = take_in(path=path, name=path.name, procedure=procedure, batch=batch).frames
    confirm_blanking(recordings=batch.recordings.all(), user=None)
    return frames
