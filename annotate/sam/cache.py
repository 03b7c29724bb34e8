"""Embeddings in shared storage, within a budget."""

import os
from datetime import timedelta
from typing import NamedTuple
from uuid import uuid4

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import IntegrityError, transaction
from django.db.models import Case, Exists, F, OuterRef, Q, Sum, When
from django.db.models.functions import Now
from django.utils import timezone

from annotate.cases.models import Frame
from annotate.sam.models import CachedEmbedding
from mlcore.masks import Box
from mlcore.sam.embedding import Embedding

BUDGET = int(float(os.environ.get("LITHOTRACE_EMBEDDING_GB") or 10) * 10**9)
WANTED_FOR = timedelta(minutes=20)
OF_WHOLE_FRAME = Q(pixel_hash=F("frame__pixel_hash"), crop=F("frame__crop"), encoder=F("frame__study__encoder"))


class Key(NamedTuple):
    """All that an embedding depends on, so a frame that was blanked again can never get the old one."""

    frame_id: int
    pixel_hash: str
    crop: Box
    encoder: str


def key_of(frame: Frame, encoder: str) -> Key:
    left, top, right, bottom = frame.crop
    return Key(frame.pk, frame.pixel_hash, (left, top, right, bottom), encoder)


def read(key: Key) -> Embedding | None:
    rows = CachedEmbedding.objects.filter(**key._asdict())
    for name in rows.values_list("file", flat=True):
        try:
            with default_storage.open(name) as file:
                return Embedding.from_bytes(file.read())
        except FileNotFoundError:
            rows.filter(file=name).delete()
    return None


def write(key: Key, embedding: Embedding, *, is_wanted: bool = False) -> None:
    data = embedding.to_bytes()
    name = default_storage.save(f"embeddings/{uuid4().hex}.safetensors", ContentFile(data))
    try:
        with transaction.atomic():
            # The lock makes blanking or withdrawal either come first, or wait and then find this row to drop.
            current = Frame.objects.select_for_update(no_key=True).filter(pk=key.frame_id, pixel_hash=key.pixel_hash)
            if not current.exists():
                raise IntegrityError
            wanted_until = timezone.now() + WANTED_FOR if is_wanted else None
            CachedEmbedding.objects.create(**key._asdict(), file=name, size=len(data), wanted_until=wanted_until)
    except IntegrityError:
        default_storage.delete(name)


def room() -> int:
    """In bytes, and negative when the cache is over its budget."""
    return BUDGET - CachedEmbedding.objects.aggregate(bytes=Sum("size", default=0))["bytes"]


def trim() -> None:
    """Evict until the cache fits its budget, starting with what will be needed last or never."""
    excess = -room()
    if excess <= 0:
        return
    worth = Case(
        When(wanted_until__gt=Now(), then=6),
        When(~OF_WHOLE_FRAME, then=0),
        When(frame__status=Frame.Status.QUEUED, then=5),
        # The next retrain will read much the same frames as the last, however many others are approved.
        When(Exists(Frame.training_runs.through.objects.filter(frame=OuterRef("frame"))), then=4),
        When(frame__status=Frame.Status.APPROVED, then=3),
        When(frame__status=Frame.Status.UNUSABLE, then=1),
        default=2,
    )
    # Tracers draw frames in the order of their lots.
    evicted = []
    for pk, size in CachedEmbedding.objects.order_by(worth, "wanted_until", "-frame__lot").values_list("pk", "size"):
        evicted.append(pk)
        if (excess := excess - size) <= 0:
            break
    CachedEmbedding.objects.filter(pk__in=evicted).delete()
