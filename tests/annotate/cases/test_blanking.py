from dataclasses import replace

import av
import numpy as np
import pytest
from django.core.files.base import ContentFile
from PIL import Image

from annotate.cases.files import NewFiles, blanking_of
from annotate.cases.models import Batch, Recording
from annotate.cases.services import add_frame, confirm_blanking
from annotate.cases.services.blanking import adjust_blanking, confirm_recorder
from annotate.sam.models import CachedEmbedding
from mlcore.errors import Refusal
from mlcore.media.blanking import Blanking

BOX = (120, 90, 200, 150)
IN_BOX = np.s_[96:144, 126:194]


def add_box(recording, box=BOX, **more):
    recording.refresh_from_db()
    return adjust_blanking(
        recording=recording, blanking=replace(blanking_of(recording), boxes=(box,)), user=None, **more
    )


def test_a_box_reaches_every_picture_copy_and_embedding(
    take, video, study, derive, stored_files, django_capture_on_commit_callbacks
):
    intake = take(video)
    derive()
    confirm_blanking(recordings=study.recordings.all(), user=None)
    frame = intake.frames[0]
    assert frame.pixels()[IN_BOX].mean() > 30
    study.frames.update(vector=b"old")
    key = {"frame": frame, "pixel_hash": frame.pixel_hash, "crop": frame.crop, "encoder": study.encoder}
    CachedEmbedding.objects.create(**key, file=ContentFile(b"old", "embedding"), size=3)
    before = stored_files()

    with django_capture_on_commit_callbacks(execute=True):
        add_box(intake.recording)
    assert confirm_blanking(recordings=study.recordings.all(), user=None) == 0
    assert not study.frames.released().exists()
    with pytest.raises(Refusal, match="being redone"):
        add_frame(recording=intake.recording, time_ms=0)
    derive()

    assert [path.name[-8:] for path in before & stored_files()] == ["original"]
    for frame in [*study.frames.all(), add_frame(recording=intake.recording, time_ms=0)]:
        assert not frame.pixels()[IN_BOX].any() and frame.pixels().any() and frame.vector is None
        assert np.array(Image.open(frame.thumbnail.path))[IN_BOX].max() < 16
    with av.open(Recording.objects.get(study=study).footage.playback.path) as copy:
        assert max(frame.to_ndarray(format="rgb24")[IN_BOX].max() for frame in copy.decode(video=0)) < 16
    assert not study.frames.released().exists()
    assert confirm_blanking(recordings=study.recordings.all(), user=None) == 1


def test_taking_the_field_away_brings_the_pixels_back(take, still, study, derive):
    adjust_blanking(recording=take(still()).recording, blanking=Blanking(), user=None)
    derive()
    frame = study.frames.get()
    assert (frame.pixels() == np.array(Image.open(still()))).all()
    assert frame.crop == [0, 0, 320, 240]


def test_a_change_while_the_job_runs_is_not_overwritten(take, still, study, derive, monkeypatch, stored_files):
    recording, paint, later = take(still()).recording, NewFiles.paint, [(150, 20, 170, 40)]

    def paint_and_change(*arguments):
        paint(*arguments)
        if later:
            add_box(recording, later.pop())

    add_box(recording)
    monkeypatch.setattr(NewFiles, "paint", paint_and_change)
    derive()
    pixels = study.frames.get().pixels()
    assert pixels[IN_BOX].any() and not pixels[20:40, 150:170].any()
    assert len(stored_files()) == 3


def test_boxes_reach_the_batch_and_leave_each_its_own_field_and_boxes(take, still, study, derive):
    first, second = take(still(0)).recording, take(still(1, outline="octagon")).recording
    elsewhere = take(still(2), batch=Batch.objects.create(study=study)).recording
    add_box(second, (0, 0, 5, 5))
    field = second.outline
    add_box(first, reach="batch")
    derive()
    second.refresh_from_db()
    assert (second.outline, second.boxes) == (field, [[0, 0, 5, 5], list(BOX)])
    assert [row.frames.get().pixels()[IN_BOX].any() for row in (first, second, elsewhere)] == [False, False, True]


def test_a_recorder_confirms_its_own_files_only_and_until_it_is_found_wanting(take, still, study, derive):
    first, waiting = take(still(0)).recording, take(still(1)).recording
    add_box(first)
    derive()
    confirm_recorder(recording=first, name="Theatre 2", user=None)
    assert not waiting.frames.released().exists()
    derive()
    later = take(still(2)).recording
    for recording in (first, waiting, later):
        assert not recording.frames.released().get().pixels()[IN_BOX].any()
    for other in (still(3, outline="octagon"), still(4, outline="none"), still(5, "bmp"), still(6, width=330)):
        assert take(other).recording.confirmed_at is None
    add_box(later, (0, 0, 200, 150))
    assert take(still(7)).recording.confirmed_at is None


def test_pictures_with_no_field_cannot_name_a_recorder(take, still):
    with pytest.raises(Refusal, match="cannot be recognised"):
        confirm_recorder(recording=take(still(outline="none")).recording, name="Any", user=None)


def test_a_missing_original_keeps_its_recording_hidden_and_lets_the_others_through(take, still, study, derive):
    lost, kept = take(still(0)).recording, take(still(1)).recording
    lost.original.delete(save=False)
    job = add_box(kept, reach="study")
    derive(may_fail=True)
    job.refresh_from_db()
    assert "missing from storage" in job.message
    assert list(study.recordings.filter(outdated=True)) == [lost]


@pytest.mark.parametrize(
    "blanking",
    [
        Blanking(((0, 0), (9, 9))),
        Blanking(((0, 0), (400, 0), (0, 200))),
        Blanking(boxes=((50, 50, 20, 80),)),
        Blanking(boxes=((-1, 0, 20, 80),)),
        Blanking(boxes=((0, 0, 320, 240),)),
    ],
)
def test_unusable_blanking_is_refused(take, still, blanking):
    with pytest.raises(Refusal):
        adjust_blanking(recording=take(still()).recording, blanking=blanking, user=None)
