import io
from fractions import Fraction

import av
import numpy as np
import pytest

from mlcore.errors import Refusal
from mlcore.media import limits
from mlcore.media.blanking import Blanking
from mlcore.media.opening import looks_like_media, open_media
from mlcore.media.playback import join_playback, write_playback
from mlcore.media.timeline import Timeline
from mlcore.media.video import Video
from tests.clips import number_in, numbered, write_clip

COUNT = 60
PICTURES = [numbered(number) for number in range(COUNT)]
STEADY = [40 * number for number in range(COUNT)]
H264 = {"x264-params": "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0"}
OPEN_GROUPS = {"x264-params": H264["x264-params"] + ":open-gop=1:keyint=14"}
INTRA_REFRESH = {"x264-params": "keyint=12:intra-refresh=1:bframes=0:scenecut=0"}
MPEG = {"g": "12", "bf": "2", "sc_threshold": "1000000000"}
ENCODINGS = [
    ("mp4", "libx264", H264),
    ("mp4", "libx264", OPEN_GROUPS),
    ("mp4", "libx264", INTRA_REFRESH),
    ("mov", "libx264", H264),
    ("mp4", "libx265", {"x265-params": "keyint=12:log-level=none:pools=none", "preset": "ultrafast"}),
    ("mkv", "libx264", H264),
    ("mkv", "libvpx", {"g": "12", "deadline": "realtime"}),
    ("ts", "libx264", H264),
    ("avi", "libx264", H264),
    ("avi", "mpeg4", MPEG),
    ("avi", "mjpeg", {}),
    ("mpg", "mpeg1video", MPEG),
    ("mpg", "mpeg2video", MPEG),
    ("mpg", "libx264", H264),
    ("wmv", "wmv2", {"g": "12"}),
]


def assert_frames(path, times, numbers=range(COUNT)):
    """In one pass, in sparse passes, and one at a time in any order."""
    with open_media(path) as media:
        assert media.moving
        assert media.times.tolist() == times
        expected = list(zip(times, numbers, strict=True))
        for chosen in (expected, expected[5::17], expected[22:27]):
            assert [(time, number_in(p)) for time, p in media.pictures(time for time, _ in chosen)] == chosen
        for place in np.random.default_rng(0).permutation(len(times)):
            assert number_in(media.picture(times[place] + 1)) == numbers[place]


def remux(source, target, skip=0, shift_ms=0):
    with av.open(source) as reader, av.open(target, "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in [packet for packet in reader.demux(video=0) if packet.size][skip:]:
            shift = round(Fraction(shift_ms, 1000) / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
            writer.mux(packet)
    return target


@pytest.mark.parametrize(("suffix", "codec", "options"), ENCODINGS)
def test_every_container_gives_each_frame_at_its_time_whatever_the_name(tmp_path, suffix, codec, options):
    path = write_clip(tmp_path / f"a.{suffix}", PICTURES, codec, options=options).rename(tmp_path / "wrong.jpg")
    assert looks_like_media(path)
    assert_frames(path, STEADY)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_variable_frame_rate_is_kept_in_the_frames_and_the_playback_copy(tmp_path, suffix):
    times = np.cumsum([0, *np.random.default_rng(1).choice([17, 33, 250], COUNT - 1)]).tolist()
    path = write_clip(tmp_path / f"a.{suffix}", PICTURES, times=times, options=H264)
    assert_frames(path, times)
    with open_media(path) as media:
        parts = [tmp_path / "1.mp4", tmp_path / "2.mp4"]
        assert write_playback(media, Blanking(), parts[0], go_on=lambda done: done < 31) == 31
        assert write_playback(media, Blanking(), parts[1], start=31) == COUNT
        join_playback([part.open("rb") for part in parts], media.times, tmp_path / "copy.mp4")
    with av.open(tmp_path / "copy.mp4") as copy:
        shown = [(round(f.time * 1000), number_in(f.to_ndarray(format="rgb24"))) for f in copy.decode(video=0)]
    assert shown == list(zip(times, range(COUNT), strict=True))


def test_frames_that_an_edit_list_cuts_are_not_shown(tmp_path):
    whole = write_clip(tmp_path / "a.mp4", PICTURES, options=H264)
    assert_frames(remux(whole, tmp_path / "cut.mp4", shift_ms=-200), STEADY[:-5], range(5, COUNT))


def test_a_late_start_counts_from_the_first_frame(tmp_path):
    whole = write_clip(tmp_path / "a.mp4", PICTURES, options=H264)
    assert_frames(remux(whole, tmp_path / "late.mp4", shift_ms=3000), STEADY)


def test_a_part_that_begins_between_keys_starts_at_its_first_whole_frame(tmp_path):
    whole = write_clip(tmp_path / "a.ts", PICTURES, options=H264)
    assert_frames(remux(whole, tmp_path / "part.ts", skip=5), STEADY[:-12], range(12, COUNT))


def test_parts_joined_end_to_end_play_on(tmp_path):
    parts = [write_clip(tmp_path / f"{n}.mpg", PICTURES[n : n + 30], "mpeg2video", options=MPEG) for n in (0, 30)]
    (tmp_path / "joined.mpg").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert_frames(tmp_path / "joined.mpg", STEADY)


@pytest.mark.parametrize("starts_ms", [(3_600_000, 0), (0, 50_000_000)])
def test_a_clock_that_jumps_between_parts_adds_no_time(tmp_path, starts_ms):
    with (tmp_path / "joined.ts").open("wb") as joined:
        for first, start in zip((0, 30), starts_ms, strict=True):
            part = write_clip(tmp_path / "a.ts", PICTURES[first : first + 30], options=H264)
            joined.write(remux(part, tmp_path / "b.ts", shift_ms=start).read_bytes())
    assert_frames(tmp_path / "joined.ts", STEADY)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_stamps_that_only_count_packets_do_not_shuffle_the_frames(tmp_path, suffix):
    whole, path = write_clip(tmp_path / "a.mp4", PICTURES, options=H264), tmp_path / f"copy.{suffix}"
    with av.open(whole) as reader, av.open(path, "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for number, packet in enumerate(packet for packet in reader.demux(video=0) if packet.size):
            packet.pts = packet.dts = round(Fraction(number, 25) / packet.time_base)
            packet.stream = stream
            writer.mux(packet)
    assert_frames(path, STEADY)


@pytest.mark.parametrize(
    ("height", "matrix", "pixels", "options"),
    [
        (96, "ITU601", "yuv420p", {}),
        (720, "ITU709", "yuv420p", {}),
        (720, "ITU601", "yuv420p", {"colorspace": "smpte170m"}),
        (96, "ITU709", "yuv422p10le", {"colorspace": "bt709", "color_range": "pc", "flags": "+ildct"}),
        *[
            (96, "BT2020", "yuv420p10le", {"colorspace": "bt2020nc", "color_primaries": "bt2020", "color_trc": curve})
            for curve in ("bt709", "bt2020-10", "unknown", "log100")
        ],
    ],
)
def test_colours_are_those_that_a_player_shows(tmp_path, height, matrix, pixels, options):
    shown = np.array([200, 110, 50])
    # ITU-R BT.2087 gives this matrix from BT.709's primaries to BT.2020's, for linear light.
    wider = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    stored = (wider @ shown**2.4) ** (1 / 2.4) if "color_primaries" in options else shown
    frame = av.VideoFrame.from_ndarray(np.full((height, 128, 3), stored.round(), np.uint8), format="rgb24")
    frame = frame.reformat(format=pixels, dst_colorspace=matrix, dst_color_range=1 + ("color_range" in options))
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "5", **options})
        stream.width, stream.height, stream.pix_fmt = 128, height, pixels
        container.mux(stream.encode(frame) + stream.encode(None))
    with open_media(tmp_path / "a.mp4") as media:
        assert np.abs(media.picture(0)[48, 64] - shown).max() <= 5


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotation_tags_are_obeyed(tmp_path, turns, mirrored):
    stored = [np.rot90(picture[:, ::-1] if mirrored else picture, -turns).copy() for picture in PICTURES[:4]]
    path = write_clip(tmp_path / "a.mp4", stored, prepare=lambda s: s.set_display_rotation(90 * turns, hflip=mirrored))
    with open_media(path) as media:
        assert (media.width, media.height) == (128, 96)
        assert number_in(media.picture(120)) == 3


def test_non_square_pixels_are_made_square(tmp_path):
    def squeeze(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    with open_media(write_clip(tmp_path / "a.mp4", [numbered(n, 96, 96) for n in range(6)], prepare=squeeze)) as media:
        assert media.picture(200).shape == (96, 128, 3)
        assert number_in(media.picture(200)) == 5


@pytest.mark.parametrize(("suffix", "codec"), [("mpg", "mpeg2video"), ("mp4", "libx264")])
def test_interlaced_frames_show_one_instant(tmp_path, suffix, codec):
    woven = [picture.copy() for picture in PICTURES[:20]]
    for number, picture in enumerate(woven):
        picture[1::2] = numbered(255 - number)[1::2]
    path = write_clip(tmp_path / f"a.{suffix}", woven, codec, options={"flags": "+ildct+ilme", "b": "5M"})
    with open_media(path) as media:
        assert media.times.tolist() == STEADY[:20]
        for number, (_, picture) in enumerate(media.pictures(media.times)):
            assert number_in(picture) == number
            assert np.abs(np.diff(picture[4:40, :, 1].astype(int), axis=0)).mean() < 5


@pytest.mark.parametrize("options", [H264, INTRA_REFRESH])
def test_a_saved_timeline_gives_the_same_frames(tmp_path, options):
    path = write_clip(tmp_path / "a.avi", PICTURES, options=options)
    with open_media(path) as media:
        saved = media.timeline.to_bytes()
    with open_media(path, Timeline.from_bytes(saved)) as media:
        assert number_in(media.picture(STEADY[41])) == 41


def test_the_playback_copy_is_blanked_silent_and_without_tags(tmp_path):
    path = write_clip(tmp_path / "a.mp4", PICTURES[:5], sound=True)
    assert b"SECRET" in path.read_bytes()
    with open_media(path) as media:
        assert "SECRET" not in str(media.tags)
        write_playback(media, Blanking(boxes=((0, 48, 64, 96),)), tmp_path / "copy.mp4")
    assert b"SECRET" not in (tmp_path / "copy.mp4").read_bytes()
    with av.open(tmp_path / "copy.mp4") as copy:
        assert [stream.type for stream in copy.streams] == ["video"]
        for frame in copy.decode(video=0):
            picture = frame.to_ndarray(format="rgb24")
            assert picture[52:, :60].max() < 16
            assert abs(picture[60:, 70:].mean() - 90) < 3


@pytest.mark.parametrize(
    "playlist",
    ["ffconcat version 1.0\nfile a.ts\n", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:2.4,\na.ts\n#EXT-X-ENDLIST\n"],
)
def test_playlists_are_never_followed(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "a.ts", PICTURES[:5])
    path = tmp_path / "list.m3u8"
    path.write_text(playlist)
    with pytest.raises(Refusal, match="not a supported"), open_media(path):
        pass
    with path.open("rb") as file, pytest.raises(Refusal):
        Video(file)


@pytest.mark.parametrize("index_first", [False, True])
def test_a_cut_off_file_is_refused_with_the_cause(tmp_path, index_first):
    path = write_clip(tmp_path / "a.mp4", PICTURES)
    if index_first:
        with open_media(path) as media:
            write_playback(media, Blanking(), path := tmp_path / "b.mp4")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(Refusal, match="cut short"), open_media(path):
        pass


def test_a_video_past_the_limit_of_length_is_refused(tmp_path):
    path = write_clip(tmp_path / "a.mkv", PICTURES[:2], times=[0, (limits.HOURS + 1) * 3_600_000])
    with pytest.raises(Refusal, match="12 hours"), open_media(path):
        pass


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "libx264"), ("mpg", "mpeg2video"), ("avi", "mpeg4")])
def test_damage_gives_pictures_or_a_refusal(tmp_path, suffix, codec):
    clean = np.frombuffer(write_clip(tmp_path / f"a.{suffix}", PICTURES[:15], codec).read_bytes(), np.uint8)
    random, read = np.random.default_rng(2), 0
    for _ in range(25):
        damaged = clean.copy()
        damaged[random.integers(0, len(clean), 6)] = random.integers(0, 256, 6)
        try:
            with open_media(io.BytesIO(damaged.tobytes())) as media:
                assert all(p.shape == (media.height, media.width, 3) for _, p in media.pictures(media.times))
                read += 1
        except Refusal:
            pass
    assert read
