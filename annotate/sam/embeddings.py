"""Getting or computing embeddings. This is the workers' side: it loads the encoder."""

import logging
import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import connection

from annotate.cases.models import Frame
from annotate.jobs.models import Job
from annotate.jobs.running import Run
from annotate.sam import cache, services
from annotate.sam.models import CachedEmbedding, DecoderGraph
from annotate.studies.models import Study
from annotate.tracing.models import Assignment
from mlcore.errors import Refusal
from mlcore.masks import Picture
from mlcore.sam import encoder, graphs, variants
from mlcore.sam.embedding import Embedding

SECONDS_BEFORE_GIVING_WAY = 10
_FRAMES_AT_ONCE = 16
_ARRIVALS_AT_ONCE = 1000
logger = logging.getLogger(__name__)


def embedding_of(frame: Frame, name: str) -> Embedding:
    """From the cache, or else from the encoder of that name."""
    [embedding] = _embeddings([frame], name)
    return embedding


def _embeddings(frames: list[Frame], name: str, *, keep: bool = True) -> list[Embedding]:
    keys = {frame: cache.key_of(frame, name) for frame in frames}
    found = {frame: embedding for frame, key in keys.items() if (embedding := cache.read(key))}
    if missing := [frame for frame in keys if frame not in found]:
        made = encoder.load(name).embed_many((frame.pixels, keys[frame].crop) for frame in missing)
        found.update(zip(missing, made, strict=True))
        if keep:
            for frame in missing:
                cache.write(keys[frame], found[frame])
            cache.trim()
    for frame, key in keys.items():
        if frame.vector is None:
            vector = found[frame].pooled.tobytes()
            unchanged = Frame.objects.filter(pk=frame.pk, pixel_hash=key.pixel_hash, crop=key.crop, study__encoder=name)
            if unchanged.update(vector=vector):
                frame.vector = vector
    return [found[frame] for frame in frames]


def embed_ahead(run: Run) -> dict[str, Any]:
    """Embed the frames that tracers will get soon, in that order, and then every frame that has no vector yet."""
    study, started = run.job.study, time.monotonic()
    soon = _soon(study)
    total = len(soon) + study.frames.filter(vector=None).exclude(pk__in=soon).count()
    if total:
        run.progress(0, total, "Loading SAM")
        publish_decoder(study.encoder)
    waiting = Job.objects.unfinished().filter(
        queue=run.job.queue, state=Job.State.QUEUED, priority__gte=run.job.priority
    )
    done = 0
    fresh: list[int] = []
    for some, keep in _in_turn(study, soon):
        if len(fresh) >= _ARRIVALS_AT_ONCE:
            services.arrived.send(Study, study=study, frames=fresh)
            fresh = []
        fresh += [frame.pk for frame in some if frame.vector is None]
        _embeddings(some, study.encoder, keep=keep)
        done += len(some)
        run.progress(done, max(done, total), "Preparing frames for click-to-outline")
        # A large study takes hours, which uploads and a new round should not have to wait for.
        is_late = time.monotonic() - started > SECONDS_BEFORE_GIVING_WAY
        if is_late and done < total and waiting.exists():
            services.embed_ahead(study)
            break
    if fresh:
        services.arrived.send(Study, study=study, frames=fresh)
    return {"embedded": done}


def _soon(study: Study) -> list[int]:
    """The frames that are not in the cache, among as many from the head of the queue as fill a quarter of it."""
    room = max(1, cache.BUDGET // 4 // _bytes_each(study))
    queued = Assignment.objects.filter(study=study, done=False).values_list("frame", flat=True)
    undrawn = Frame.objects.released().filter(study=study, status=Frame.Status.NEW).order_by("lot")
    ordered = [*queued[:room], *undrawn.values_list("pk", flat=True)[:room]][:room]
    cached = CachedEmbedding.objects.filter(cache.OF_WHOLE_FRAME, frame__study=study).values_list("frame", flat=True)
    ready = set(cached)
    return [pk for pk in ordered if pk not in ready]


def _bytes_each(study: Study) -> int:
    return len(Embedding.blank(variants.variant(study.encoder).size).to_bytes())


def _in_turn(study: Study, soon: list[int]) -> Iterator[tuple[list[Frame], bool]]:
    """Batches of frames, and whether their embeddings are worth storing."""
    for start in range(0, len(soon), _FRAMES_AT_ONCE):
        ids = soon[start : start + _FRAMES_AT_ONCE]
        yield sorted(study.frames.filter(pk__in=ids), key=lambda frame: ids.index(frame.pk)), True
        if not CachedEmbedding.objects.filter(frame__in=ids).exists():
            # The cache is full of worthier frames, so the rest would be evicted as fast as they were made.
            break
    rest, size, last = study.frames.filter(vector=None).order_by("lot"), _bytes_each(study), -1.0
    while some := list(rest.filter(lot__gt=last)[:_FRAMES_AT_ONCE]):
        last = some[-1].lot
        yield some, cache.room() >= size


def prepare(run: Run) -> None:
    """Make one frame, or one tile of it, clickable while a tracer waits."""
    frame_id, pixel_hash, crop, name = run.job.arguments["key"]
    key = cache.Key(frame_id, pixel_hash, tuple(crop), name)
    publish_decoder(name)
    frame = Frame.objects.filter(pk=frame_id, pixel_hash=pixel_hash).first()
    if frame and not CachedEmbedding.objects.filter(**key._asdict()).exists():
        cache.write(key, encoder.load(name).embed(_pixels(frame, pixel_hash), key.crop), is_wanted=True)
        cache.trim()
        if key == cache.key_of(frame, name):
            # The tracers have overtaken what was embedded ahead.
            services.embed_ahead(run.job.study)
    services.forget_old_preparations()


@lru_cache(maxsize=4)
def _pixels(frame: Frame, pixel_hash: str) -> Picture:
    """Tiles of one frame come one after another. `pixel_hash` is here to tell its blankings apart."""
    return frame.pixels()


def publish_decoder(name: str) -> None:
    """Put the encoder's click decoder where web processes find it."""
    published = DecoderGraph.objects.filter(encoder=name, revision=graphs.REVISION)
    if (row := published.first()) and default_storage.exists(str(row.file)):
        return
    with graphs.decoder_graph(variants.variant(name)).open("rb") as graph:
        file = default_storage.save(f"decoders/{name}.onnx", File(graph))
    DecoderGraph.objects.update_or_create(encoder=name, revision=graphs.REVISION, defaults={"file": file})


def warm_up() -> None:
    """For the interactive worker's start, in a thread: fetch, convert and run SAM before anybody waits for it."""
    try:
        name = services.likeliest_encoder()
        publish_decoder(name)
        encoder.load(name).embed(np.zeros((8, 8, 3), np.uint8), (0, 0, 8, 8))
    except Refusal as refusal:
        logger.warning("%s", refusal)
    finally:
        connection.close()
