"""Rows for tests. Names are unique, because tests that use other processes share one database."""

import io
from uuid import uuid4

import numpy as np
from django.core.files.base import ContentFile
from django.utils import timezone
from PIL import Image

from annotate.accounts.models import User
from annotate.cases.models import Batch, Frame, Patient, Procedure, Recording
from annotate.review.services.decisions import approve
from annotate.studies.models import Membership, Role
from annotate.studies.services import create_study
from annotate.tracing.services import finishing, queue, revisions
from annotate.tracing.services.imported import add_imported
from mlcore import masks
from mlcore.media import encoding


def study(**settings):
    made = create_study(name=f"Study {uuid4().hex[:8]}", modality=settings.get("modality", "endoscopy"))
    for name, value in settings.items():
        setattr(made, name, value)
    made.save()
    return made


def member(study, role=Role.TRACER):
    user = User.objects.create(username=f"{role.label.lower()}-{uuid4().hex[:6]}")
    Membership.objects.create(study=study, user=user, role=role)
    return user


def frame(study, picture=None, *, patient="p1", split="train", confirmed=True):
    """A still, stored without going through intake. By default, 64 x 48 pixels of noise."""
    if picture is None:
        picture = np.random.default_rng(Frame.objects.count()).integers(0, 256, (48, 64, 3), np.uint8)
    height, width = picture.shape[:2]
    owner, _ = Patient.objects.get_or_create(study=study, code=patient, defaults={"split": split})
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "PNG", compress_level=1)
    recording = Recording.objects.create(
        study=study,
        procedure=Procedure.objects.get_or_create(patient=owner, name="")[0],
        batch=Batch.objects.create(study=study),
        width=width,
        height=height,
        original=ContentFile(file.getvalue(), f"originals/{uuid4().hex}"),
        source_name="secret-name.png",
        radiograph=study.is_radiograph,
        file_hash=uuid4().hex,
        confirmed_at=timezone.now() if confirmed else None,
    )
    return Frame.objects.create(
        study=study,
        patient=owner,
        recording=recording,
        width=width,
        height=height,
        picture=ContentFile(file.getvalue(), f"frames/{uuid4().hex}.png"),
        thumbnail=ContentFile(encoding.jpeg(picture), f"frames/{uuid4().hex}.jpg"),
        pixel_hash=encoding.pixel_hash(picture),
        crop=[0, 0, width, height],
    )


def shape(frame, mask=(10, 5, 30, 20), *, label="stone", number=1, origin="hand", **more):
    """A shape as the API carries it, from a mask or a box."""
    if isinstance(mask, tuple):
        left, top, right, bottom = mask
        mask = np.zeros((frame.height, frame.width), bool)
        mask[top:bottom, left:right] = True
    label_id = frame.study.labels.get(name=label).pk
    return {"number": number, "label": label_id, "mask": masks.encode(mask), "origin": origin, **more}


def submitted(frame, tracer, shapes=None):
    tracing = queue.open_frame(frame=frame, tracer=tracer)
    content = revisions.Content([shape(frame)] if shapes is None else shapes, "empty" if shapes == [] else "traced")
    revision = revisions.save(tracing=tracing, author=tracer, base=tracing.head_id, content=content)
    return finishing.submit(tracing=tracing, revision=revision.pk)


def approved(frame, shapes=None, complete_labels=None):
    """An imported, approved tracing."""
    shapes = [shape(frame)] if shapes is None else shapes
    content = revisions.Content(shapes, "traced" if shapes else "empty", complete_labels=complete_labels)
    tracing = add_imported(frame=frame, content=content)
    approve(revision=tracing.head, reviewer=None)
    tracing.refresh_from_db()
    return tracing
