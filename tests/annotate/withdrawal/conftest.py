"""A study that holds one patient everywhere, among others who must come to no harm."""

import io
import json
import zipfile
from types import SimpleNamespace

import av
import numpy as np
import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from PIL import Image

from annotate.cases.models import Frame
from annotate.exports.services import start_export
from annotate.imports import services as imports
from annotate.imports import uploads
from annotate.jobs.models import Job
from annotate.jobs.services import enqueue
from annotate.labs.services.results import record_result
from annotate.labs.services.sheets import import_sheet
from annotate.learning import services as learning
from annotate.review.services import decisions
from annotate.sam import cache
from annotate.sam.services import ask_to_prepare, start_propagation
from annotate.specimens import analyses
from annotate.specimens.jobs import CATCH_UP
from mlcore.sam.embedding import Embedding
from tests import factories
from tests.annotate.specimens.conftest import train  # noqa: F401
from tests.annotate.specimens.stones import picture
from tests.annotation_files import coco, square

CODE = "QX-4417"
MAGENTA = (255, 0, 255)
"""A patch of it is in each of the patient's pictures, and in nobody else's."""


def still(looks, wall, *, marked=False):
    pixels = picture(looks, wall)
    if marked:
        pixels[28:44, 36:56] = MAGENTA
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def video():
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", 5)
        stream.width, stream.height = 160, 120
        for number in range(10):
            grey = np.random.default_rng(number).integers(70, 130, (30, 40), np.uint8).repeat(4, 0).repeat(4, 1)
            pixels = np.dstack([grey] * 3)
            pixels[40:72, 64:96] = MAGENTA
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return file.getvalue()


@pytest.fixture
def upload(study, admin):
    def upload(files, *, start=True, **choices):
        listed = [{"name": name, "size": len(content), "modified": 0} for name, content in files.items()]
        owner = uploads.declare(study=study, by=admin, files=listed, **choices)
        for each in owner.uploads.all():
            uploads.receive(upload=each, body=io.BytesIO(files[each.name]))
        return imports.start(owner=owner, by=admin) if start else owner

    return upload


@pytest.fixture
def planted(request, study, admin, tracer, upload, train, run_jobs, settings, tmp_path):  # noqa: F811
    """Plants the patient, in the split that the test asks for. Every name of theirs has "Zebedee" in it."""
    settings.MEDIA_ROOT = tmp_path / "stored"
    split = getattr(request, "param", "train")
    people = [(f"p{n}", ("whewellite", "uric acid")[n % 2], "train" if n < 6 else "test") for n in range(9)]
    rows = [f"{code}.png,{code},{lab},{its},,,common" for code, lab, its in people]
    rows.append(f"Zebedee.png,{CODE},uric acid,{split},Zebedee's visit,Zebedee's stone,Zebedee's scope")
    files = {f"{code}.png": still(lab, 80 + n) for n, (code, lab, _) in enumerate(people)}
    files["Zebedee.png"] = still("uric acid", 99, marked=True)
    traced = coco({name: ((48, 64), [("stone", square(10, 5, 15))]) for name in [*files, "Zebedee-lost.png"]})
    files |= {"Zebedee-broken.png": files["Zebedee.png"][:70], "annotations.json": json.dumps(traced).encode()}
    files["frames.csv"] = "\n".join(["file,patient,composition,split,procedure,specimen,scope", *rows]).encode()
    upload({f"Zebedee and others/{name}": content for name, content in files.items()}, approve=True)
    upload({"Zebedee.mp4": video()}, patient=CODE, procedure="Zebedee's visit", approve=True)
    upload({"Zebedee-misfiled.png": files["Zebedee.png"]}, patient="p0")
    upload({"frames.csv": f"file,patient,split\nZebedee.png,{CODE},Zebedee".encode()})
    upload({"theirs.png": still("whewellite", 70)}, patient="p1", approve=True)
    run_jobs(title="Import", may_fail=True)
    run_jobs(handler__endswith="make_playback")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("Zebedee/later.png", still("uric acid", 98, marked=True))
    upload({"more.zip": packed.getvalue()}, start=False, patient_folders="private")
    waiting = upload({"later.png": still("whewellite", 71)}, start=False, patient="p2")

    patient = study.patients.get(code=CODE)
    sheet = f"patient,specimen,composition,lab\n{CODE},Zebedee's stone,90% uric acid 10% apatite,Zebedee's lab"
    assert import_sheet(study=study, user=admin, data=sheet.encode(), write=True).written
    specimen = patient.procedures.get().specimens.get()
    record_result(specimen=specimen, user=admin, text="uric acid", method="Zebedee's method")
    frame = patient.frames.filter(recording__moving=True).first()
    shape = factories.shape(frame, (61, 37, 98, 71), specimen=specimen.pk)
    decisions.send_back(revision=factories.submitted(frame, tracer, [shape]).head, reviewer=admin, comment="Zebedee")
    decisions.approve(revision=factories.submitted(frame, tracer, [shape | {"number": 2}]).head, reviewer=admin)
    start_propagation(frame=frame, tracer=tracer, shapes=[shape], before=1, after=1)
    ask_to_prepare(study.pk, cache.key_of(frame, study.encoder))
    for each in Frame.objects.filter(patient__code__in=[CODE, "p0"], time_ms=0):
        cache.write(cache.key_of(each, study.encoder), Embedding.blank(64))

    (classifier := train()).package.save("models/package.zip", ContentFile(f"A card with {CODE}"))
    run_jobs(pk=enqueue(CATCH_UP, study=study, model=classifier.pk, after=0).pk)
    assert specimen.predictions.get().descriptor
    analyses.analyse(recording=frame.recording, user=admin)
    run_jobs(handler__endswith="analyse")
    run_jobs(pk=start_export(study=study, format="masks", source_names=True, user=admin).job_id)

    # What killed processes leave: a run with its checkpoint, and files that no row names yet.
    killed = learning.retrain(study=study, by=admin, recipe="fast")
    Job.objects.filter(pk=killed.pk).update(state="running", attempt=1)
    killed.training_run.frames.set(study.frames.all())
    for folder in (f"checkpoints/{killed.pk}", "embeddings", f"exports/{study.pk}", f"recordings/{study.pk}/00"):
        default_storage.save(f"{folder}/00-stray", ContentFile(files["Zebedee.png"]))

    hashes = patient.frames.values_list("pixel_hash", "source_hash", "recording__file_hash")
    words = {CODE, "Zebedee", shape["mask"], *(digest for row in hashes for digest in row)}
    return SimpleNamespace(patient=patient, words=words, waiting=waiting, killed=killed, folder=settings.MEDIA_ROOT)
