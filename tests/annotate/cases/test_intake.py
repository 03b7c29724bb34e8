import av
import numpy as np
import pytest
from PIL import Image

from annotate.cases import footage
from annotate.cases.models import Frame
from annotate.cases.services import add_frame, derived, get_patient, get_procedure, take_in_placed
from annotate.jobs.running import Stopped
from annotate.sam.services import EMBED_AHEAD
from mlcore.errors import Refusal
from mlcore.media import encoding
from mlcore.synthetic import Clip
from tests.clips import number_in, numbered, write_clip


def test_a_still_is_stored_exactly_inside_its_field_and_black_outside(take, still, study):
    path = still()
    source, field = np.array(Image.open(path)), Clip(seed=1).field
    [frame] = take(path).frames
    pixels = Frame.objects.get(pk=frame.pk).pixels()
    assert (pixels[field] == source[field]).all()
    assert source[~field].max() > 200 > 40 > pixels[~field].max()
    assert frame.pixel_hash == encoding.pixel_hash(pixels)
    assert not study.frames.released().exists()
    assert list(study.jobs.values_list("handler", flat=True)) == [EMBED_AHEAD.handler]


def test_no_stored_name_comes_from_the_source(take, video, stored_files):
    take(video)
    assert stored_files() and not any("SECRET" in path.name for path in stored_files())


def test_the_same_picture_again_adds_nothing(take, still, video, stored_files, tmp_path):
    first, film = take(still()), take(video)
    Image.fromarray(first.frames[0].pixels()).save(tmp_path / "exported.png")
    before = stored_files()
    for path, known in (
        (still(), first),
        (still(suffix="bmp"), first),
        (tmp_path / "exported.png", first),
        (video, film),
    ):
        again = take(path)
        assert (again.created, again.recording, again.frames) == (False, known.recording, known.frames)
    assert stored_files() == before


def test_identical_pixels_under_two_patients_are_refused_and_leave_nothing(take, still, study, batch, stored_files):
    take(still())
    before = stored_files()

    def place():
        return get_procedure(patient=get_patient(study=study, code="p2")), None

    for path in (still(), still(suffix="bmp")):
        with pytest.raises(Refusal, match="already stored under patient p1"):
            take_in_placed(path=path, name="a", place=place, batch=batch)
    assert (stored_files(), study.recordings.count(), study.patients.count()) == (before, 1, 1)


def test_blank_slices_do_not_tie_patients_together(take, tmp_path):
    for number in (1, 2):
        pages = [Image.new("RGB", (128, 96)), Image.fromarray(numbered(number))]
        pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
        assert len(take(tmp_path / "a.tif", patient=f"p{number}").frames) == 2


def test_videos_may_share_a_title_card_but_not_their_footage(take, tmp_path):
    def film(name, *seeds):
        pictures = [Clip(seed, outline="none").at(0).picture for seed in seeds]
        alike_anywhere = {"qmin": "3", "qmax": "3"}
        return write_clip(tmp_path / name, pictures, "mjpeg", times=[0, 600, 1200, 1800], options=alike_anywhere)

    assert len(take(film("a.mkv", 0, 1, 2, 3)).frames) == 4
    assert [frame.time_ms for frame in take(film("b.mkv", 0, 4, 5, 6), patient="p2").frames] == [600, 1200, 1800]
    for name, *seeds in (("c.mkv", 7, 1, 2, 8), ("rewrapped.mov", 0, 1, 2, 3), ("from-the-middle.mkv", 2, 7, 8, 9)):
        with pytest.raises(Refusal, match="Identical pixels"):
            take(film(name, *seeds), patient="p3")


def test_a_cut_is_refused_although_only_its_first_chosen_frame_is_stored(take, tmp_path):
    pictures = [Clip(seed, outline="none").at(0).picture for seed in range(4)]
    whole = take(write_clip(tmp_path / "a.mkv", pictures, "mjpeg", times=[0, 100, 1200, 1800])).recording
    for time_ms in (0, 100):  # only one of these is chosen
        add_frame(recording=whole, time_ms=time_ms)
    pictures[2:] = [Clip(seed, outline="none").at(0).picture for seed in (5, 6)]
    with pytest.raises(Refusal, match="Identical pixels"):
        take(write_clip(tmp_path / "b.mkv", pictures, "mjpeg", times=[0, 100, 1200, 1800]), patient="p2")


def test_stopping_halfway_leaves_no_rows_or_files(take, video, study, stored_files):
    def progress(done, total):
        if done > total / 3:
            raise Stopped

    with pytest.raises(Stopped):
        take(video, progress=progress)
    assert not stored_files() and not study.recordings.exists()
    assert take(video).created


def test_any_frame_can_be_added_once(take, tmp_path):
    times = [0, 30, 100, 400, 433, 900]
    recording = take(write_clip(tmp_path / "a.mkv", [numbered(n) for n in range(6)], times=times)).recording
    assert footage.times(recording).tolist() == times
    frame = add_frame(recording=recording, time_ms=432)
    assert (frame.time_ms, number_in(frame.pixels())) == (400, 3)
    assert add_frame(recording=recording, time_ms=400) == frame
    assert add_frame(recording=recording, time_ms=10**7).time_ms == 900


def test_a_playback_copy_made_in_parts_is_whole(take, tmp_path, derive, monkeypatch, stored_files):
    monkeypatch.setattr(derived, "SECONDS_PER_PART", 0)
    times = [0, 30, 100, 400, 433]
    recording = take(write_clip(tmp_path / "a.mkv", [numbered(n) for n in range(5)], times=times)).recording
    derive()
    assert recording.study.jobs.filter(handler=derived.PLAYBACK.handler).count() == 5
    [copy] = [path for path in stored_files() if path.suffix == ".mp4"]
    with av.open(copy) as played:
        shown = [(round(f.time * 1000), number_in(f.to_ndarray(format="rgb24"))) for f in played.decode(video=0)]
    assert shown == list(zip(times, range(5), strict=True))


def test_an_analyze_pair_is_kept_so_that_it_can_be_read_again(take, shared):
    intake = take(shared / "formats/analyze75/bigendian.hdr")
    again = footage.pictures(intake.recording, footage.times(intake.recording))
    assert len(intake.frames) == 8
    assert all((frame.pixels() == picture).all() for frame, (_, picture) in zip(intake.frames, again, strict=True))
