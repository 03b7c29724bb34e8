"""The study that `up --demo` adds: generated recordings at every stage of the loop."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from django.db import transaction

from annotate.cases.models import Batch
from annotate.cases.services import confirm_blanking, get_patient, get_procedure, take_in
from annotate.imports.demo_papillae import add_mapped_patients, true_content
from annotate.imports.scratch import scratch_folder
from annotate.labs.services import record_patient_result
from annotate.review.services.decisions import approve
from annotate.runtime import locks
from annotate.studies.models import Study
from annotate.studies.services import create_study
from annotate.tracing.services.imported import add_imported
from mlcore.synthetic import Clip, write_video

SLUG = "demo"
_KINDS = ("whewellite", "weddellite", "uric acid")
# Every kind is in every split, so that the first retrain can be scored.
_SPLITS = ("train", "train", "validation", "test")
_WIDTH, _HEIGHT, _SECONDS, _RATE = 720, 540, 4, 10


def add_demo_study() -> Study:
    """One transaction, so that the study is either whole or absent."""
    with transaction.atomic():
        locks.until_commit("demo")
        if study := Study.objects.filter(slug__startswith=SLUG, synthetic=True).first():
            return study
        # A study of real patients may bear the name already, and must never receive generated ones.
        slug = f"{SLUG}-synthetic" if Study.objects.filter(slug=SLUG).exists() else SLUG
        study = create_study(name="Demo", slug=slug, synthetic=True)
        study.allow_self_review = True
        study.save(update_fields=["allow_self_review"])
        batch = Batch.objects.create(study=study)
        with scratch_folder() as scratch, ThreadPoolExecutor(2) as pool:
            films = pool.map(partial(_film, scratch), range(len(_KINDS) * len(_SPLITS)))
            for number, (clip, video) in enumerate(films):
                _add_patient(batch, clip, video, split=_SPLITS[number // len(_KINDS)])
            confirm_blanking(recordings=batch.recordings.all(), user=None)
            add_mapped_patients(batch, scratch, pool, _WIDTH, _HEIGHT)
        return study


def _film(scratch: Path, number: int) -> tuple[Clip, Path]:
    code, kind = f"D{number + 1:02}", _KINDS[number % len(_KINDS)]
    clip = Clip(number, kind, _WIDTH, _HEIGHT, "round" if number % 3 else "octagon", f"SYNTHETIC\n{code}")
    return clip, write_video(scratch / f"{code}.mp4", clip, _SECONDS, _RATE)


def _add_patient(batch: Batch, clip: Clip, video: Path, split: str) -> None:
    patient = get_patient(study=batch.study, code=video.stem, split=split, stratum=clip.kind if clip.lab_report else "")
    frames = take_in(path=video, name=video.name, procedure=get_procedure(patient=patient), batch=batch).frames
    if clip.lab_report:
        record_patient_result(patient=patient, user=None, text=clip.lab_report)

    for frame in frames[::2]:
        tracing = add_imported(frame=frame, content=true_content(clip, frame))
        waits_for_review = frame == frames[0] and split == "train"
        if tracing and tracing.head and not waits_for_review:
            approve(revision=tracing.head, reviewer=None)
