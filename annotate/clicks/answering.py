"""Answering clicks in the web process, from embeddings and decoders that workers have stored."""

import json
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from django.core.files.storage import default_storage
from django.db import Error, connection
from django.db.models import OuterRef, Subquery
from django.http import Http404

from annotate.accounts.models import User
from annotate.cases.models import Frame
from annotate.learning.models import ModelVersion
from annotate.sam import cache, services
from annotate.sam.models import DecoderGraph
from annotate.studies.access import with_role
from annotate.tracing.models import Tracing
from mlcore import masks
from mlcore.sam import graphs
from mlcore.sam.decoder import Decoder, Prompt
from mlcore.sam.embedding import Embedding
from mlcore.sam.mending import Point
from mlcore.sam.placement import Placement
from mlcore.sam.variants import variant


class _Absent(Exception):
    """Raised instead of returning None, which `lru_cache` would remember."""


class Target(NamedTuple):
    """What a user is clicking on."""

    study_id: int
    key: cache.Key
    size: tuple[int, int]
    tuned: int | None
    """The id of the model version that is pinned on the user's open tracing of the frame."""


def target(user: User, frame_id: int) -> Target:
    """A released frame of one of the user's studies, where any role may click."""
    sql, values = _targets(user, user.is_superuser)
    with connection.cursor() as cursor:
        cursor.execute(sql, [*values, frame_id])
        row = cursor.fetchone()
    if row is None or row[-1] is None:
        raise Http404
    _, study_id, pixel_hash, crop, encoder, height, width, tuned, _ = row
    return Target(study_id, cache.Key(frame_id, pixel_hash, tuple(json.loads(crop)), encoder), (height, width), tuned)


@lru_cache(maxsize=256)
def _targets(user: User, _is_superuser: bool) -> tuple[str, tuple[Any, ...]]:
    """The query, but never its answer, is kept: building it would take a tenth of each click's time."""
    own = Tracing.objects.filter(frame=OuterRef("pk"), tracer=user, practice=False, state__in=Tracing.OPEN_STATES)
    frames = with_role(Frame.objects.released().annotate(tuned=Subquery(own.values("decoder"))), user).order_by()
    columns = "id", "study", "pixel_hash", "crop", "study__encoder", "height", "width", "tuned", "role"
    sql, values = frames.values_list(*columns).query.sql_with_params()
    return f"SELECT * FROM ({sql}) AS frames WHERE id = %s", values


def answer(frame: Target, prompt: Prompt, *, most: int) -> list[str] | None:
    """Up to `most` different masks, best first. None means that a worker has been asked to embed the frame or tile."""
    key = frame.key
    try:
        embedding, decoder = _embedding(key), _decoder(key.encoder)
    except _Absent:
        services.ask_to_prepare(frame.study_id, key)
        return None
    if frame.tuned:
        # Loaded even when there is no prompt, so that the first click does not wait for it.
        tuned, version = _tuned(frame.tuned)
        if version.encoder == key.encoder and prompt.label in version.settings["used_for"]:
            decoder = tuned
    if not prompt.points and not prompt.box:
        return []
    found = decoder.masks(embedding, Placement(variant(key.encoder), key.crop), prompt, frame.size)
    return list(dict.fromkeys(masks.encode(mask) for mask in islice(found, most)))


def warm_up() -> None:
    """For the web process's start. If no worker has converted the decoder yet, opening a frame will load it."""
    with suppress(_Absent, Error):
        _decoder(services.likeliest_encoder())
    connection.close()


@lru_cache(maxsize=24)
def _embedding(key: cache.Key) -> Embedding:
    if embedding := cache.read(key):
        return embedding
    raise _Absent


@lru_cache(maxsize=2)
def _decoder(name: str) -> Decoder:
    try:
        with default_storage.open(str(DecoderGraph.objects.get(encoder=name, revision=graphs.REVISION).file)) as file:
            decoder = Decoder(file.read())
    except (DecoderGraph.DoesNotExist, FileNotFoundError):
        raise _Absent from None
    return _warmed(decoder, name)


@lru_cache(maxsize=4)
def _tuned(pk: int) -> tuple[Decoder, ModelVersion]:
    version = ModelVersion.objects.get(pk=pk)
    with version.weights.open("rb") as file:
        return _warmed(Decoder(file.read(), version.settings["labels"]), version.encoder), version


def _warmed(decoder: Decoder, name: str) -> Decoder:
    # The runtime plans and allocates during its first runs.
    prompt = Prompt([Point(1, 1, True)], mask=np.ones((8, 8), bool))
    for _ in range(2):
        next(decoder.masks(Embedding.blank(variant(name).size), Placement(variant(name), (0, 0, 8, 8)), prompt, (8, 8)))
    return decoder
