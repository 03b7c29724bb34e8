"""Answering clicks in the web process, from embeddings and decoders that workers have stored."""

from contextlib import suppress
from functools import lru_cache
from itertools import islice

import numpy as np
from django.core.files.storage import default_storage
from django.db import Error, connection

from annotate.learning.models import ModelVersion
from annotate.sam import cache, services
from annotate.sam.models import DecoderGraph
from mlcore import masks
from mlcore.sam import graphs
from mlcore.sam.decoder import Decoder, Prompt
from mlcore.sam.embedding import Embedding
from mlcore.sam.mending import Point
from mlcore.sam.placement import Placement
from mlcore.sam.variants import variant


class _Absent(Exception):
    """Raised instead of returning None, which `lru_cache` would remember."""


def answer(
    *, study_id: int, key: cache.Key, size: tuple[int, int], prompt: Prompt, most: int, tuned: int | None
) -> list[str] | None:
    """Up to `most` different masks, best first. None means that a worker has been asked to embed the frame or tile.

    `tuned` is the id of the model version that answers for the labels that it helps with.
    """
    try:
        embedding, decoder = _embedding(key), _decoder(key.encoder)
    except _Absent:
        services.ask_to_prepare(study_id, key)
        return None
    if tuned:
        # Loaded even when there is no prompt, so that the first click does not wait for it.
        tuned_decoder, helps = _tuned(tuned)
        decoder = tuned_decoder if prompt.label in helps else decoder
    if not prompt.points and not prompt.box:
        return []
    found = decoder.masks(embedding, Placement(variant(key.encoder), key.crop), prompt, size)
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
def _tuned(pk: int) -> tuple[Decoder, list[int]]:
    version = ModelVersion.objects.get(pk=pk)
    with version.weights.open("rb") as file:
        return _warmed(Decoder(file.read(), version.settings["labels"]), version.encoder), version.settings["helps"]


def _warmed(decoder: Decoder, name: str) -> Decoder:
    # The runtime plans and allocates during its first runs.
    prompt = Prompt([Point(1, 1, True)], mask=np.ones((8, 8), bool))
    for _ in range(2):
        next(decoder.masks(Embedding.blank(variant(name).size), Placement(variant(name), (0, 0, 8, 8)), prompt, (8, 8)))
    return decoder
