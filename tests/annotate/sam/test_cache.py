import numpy as np
import pytest
from django.core.files.storage import default_storage

from annotate.cases.models import Frame
from annotate.sam import cache, embeddings, services
from annotate.sam.models import CachedEmbedding
from annotate.tracing.models import Assignment
from annotate.tracing.services import queue
from mlcore.sam.embedding import Embedding
from mlcore.sam.variants import DEFAULT
from tests import factories

BLANK = Embedding.blank(64)


def cached():
    return list(CachedEmbedding.objects.order_by("pk").values_list("frame", flat=True))


def test_frames_are_embedded_once_in_the_order_that_tracers_get_them(study, tracer, run_jobs):
    frames = [factories.frame(study) for _ in range(4)]
    queue.assign(study, [Assignment(frame=frames[1], rank=2), Assignment(frame=frames[3], rank=1)])
    job = services.embed_ahead(study)
    run_jobs()
    handed_out = []
    for _ in frames:
        handed_out.append(queue.take_next(study=study, tracer=tracer, besides=handed_out).frame_id)
    assert cached() == handed_out
    job.refresh_from_db()
    assert (job.result, job.total) == ({"embedded": 4}, 4)
    assert np.array_equal(
        np.frombuffer(Frame.objects.get(pk=frames[0].pk).vector, np.float16),
        embeddings.embedding_of(frames[0], DEFAULT).pooled,
    )
    again = services.embed_ahead(study)
    run_jobs()
    again.refresh_from_db()
    assert again.result == {"embedded": 0}


def test_a_long_job_gives_way_and_its_sequel_finishes(study, run_jobs, monkeypatch):
    monkeypatch.setattr(embeddings, "SECONDS_BEFORE_GIVING_WAY", 0)
    monkeypatch.setattr(embeddings, "_FRAMES_AT_ONCE", 1)
    frames, other = [factories.frame(study) for _ in range(2)], factories.frame(factories.study())
    services.embed_ahead(study)
    services.embed_ahead(other.study)
    run_jobs()
    first, second = sorted(frames, key=lambda frame: frame.lot)
    assert cached() == [first.pk, other.pk, second.pk]


def test_eviction_takes_tiles_first_and_what_tracers_need_last(study, monkeypatch):
    frames = [factories.frame(study) for _ in range(6)]
    tile, late, soon, approved, queued, wanted = frames
    for frame, fields in ((late, {"lot": 0.9}), (soon, {"lot": 0.1}), (queued, {"status": "queued"})):
        Frame.objects.filter(pk=frame.pk).update(**fields)
    factories.approved(approved)
    for frame in reversed(frames):
        key = cache.key_of(frame, DEFAULT)
        cache.write(
            key._replace(crop=(0, 0, 9, 9)) if frame in (tile, wanted) else key, BLANK, is_wanted=frame == wanted
        )
    for kept in range(6, 0, -1):
        monkeypatch.setattr(cache, "BUDGET", kept * len(BLANK.to_bytes()))
        cache.trim()
        assert set(cached()) == {frame.pk for frame in frames[-kept:]}


def test_a_study_larger_than_the_cache_still_gets_every_vector(study, run_jobs, monkeypatch):
    monkeypatch.setattr(cache, "BUDGET", 3_000_000)
    frames = [factories.frame(study) for _ in range(3)]
    services.embed_ahead(study)
    run_jobs()
    assert cached() == [min(frames, key=lambda frame: frame.lot).pk]
    assert not study.frames.filter(vector=None).exists()


def test_a_full_cache_is_not_churned(study, run_jobs, monkeypatch):
    size, written, write = len(Embedding.blank(512).to_bytes()), [], cache.write
    monkeypatch.setattr(cache, "BUDGET", 12 * size)
    monkeypatch.setattr(embeddings, "_FRAMES_AT_ONCE", 1)
    approved, new = factories.approved(factories.frame(study)).frame, [factories.frame(study) for _ in range(3)]
    cache.write(cache.key_of(approved, DEFAULT), BLANK)
    CachedEmbedding.objects.filter(frame=approved).update(size=12 * size)
    study.frames.exclude(pk=max(new, key=lambda frame: frame.lot).pk).update(vector=b"known")
    monkeypatch.setattr(cache, "write", lambda key, made: written.append(key.frame_id) or write(key, made))
    job = services.embed_ahead(study)
    run_jobs()
    job.refresh_from_db()
    assert (job.result, written) == ({"embedded": 2}, [min(new, key=lambda frame: frame.lot).pk])
    assert cached() == [approved.pk]
    assert not study.frames.filter(vector=None).exists()


def test_other_pixels_crop_or_encoder_never_get_the_embedding(study):
    frame = factories.frame(study)
    key = cache.key_of(frame, DEFAULT)
    cache.write(key, BLANK)
    cache.write(key, BLANK)
    assert cache.read(key)
    for change in ({"pixel_hash": "0" * 64}, {"crop": (1, 0, 64, 48)}, {"encoder": "sam-vit-b"}):
        assert cache.read(key._replace(**change)) is None
    cache.write(key._replace(pixel_hash="from before the frame was blanked again"), BLANK)
    assert cached() == [frame.pk]


@pytest.mark.parametrize("forget", [services.drop_embeddings, lambda frames: frames.delete()])
def test_files_go_with_their_rows(study, forget, django_capture_on_commit_callbacks):
    cache.write(cache.key_of(factories.frame(study), DEFAULT), BLANK)
    study.frames.update(vector=b"old")
    name = CachedEmbedding.objects.get(frame__study=study).file.name
    with django_capture_on_commit_callbacks(execute=True):
        forget(study.frames.all())
    assert not default_storage.exists(name)
    assert not study.frames.exclude(vector=None).exists()


def test_a_lost_file_is_made_again(study):
    frame = factories.frame(study)
    first = embeddings.embedding_of(frame, DEFAULT)
    default_storage.delete(frame.cached_embeddings.get().file.name)
    assert np.array_equal(embeddings.embedding_of(frame, DEFAULT).coarse, first.coarse)
    assert cache.read(cache.key_of(frame, DEFAULT))


def test_an_earlier_encoder_can_be_asked_for_and_leaves_no_vector(db):
    frame = factories.frame(factories.study(encoder="sam-vit-b"))
    assert embeddings.embedding_of(frame, DEFAULT).coarse.shape == (256, 32, 32)
    assert frame.vector is Frame.objects.get(pk=frame.pk).vector is None
