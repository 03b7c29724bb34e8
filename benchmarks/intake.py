"""Video from file to chosen frames, beside an OpenCV loop that reads and scores.

Ours is the whole of `take_in`: it also hashes and stores the original, finds the field, and stores each chosen frame
as PNG with its rows. The baseline only notes which frames it would keep.
"""

import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import av
import cv2
import django
import numpy as np

from annotate.cases.models import Batch
from annotate.cases.services import get_patient, get_procedure, take_in
from annotate.studies.services import create_study
from benchmarks.report import Report, at_least, at_most
from benchmarks.seeds import seeded
from benchmarks.stages import stage
from mlcore.errors import Refusal
from mlcore.masks import Picture
from mlcore.media.choosing import stretch_ms
from mlcore.synthetic import KINDS, Clip

WIDTH, HEIGHT, RATE = 1920, 1080, 30
SHORT_MINUTES, LONG_MINUTES = 3, 30
SCENE_SECONDS = 5
BIT_RATE = 8_000_000
# Recorders put a key frame every second or so; a file saved again has x264's default, which suits us worst.
ENCODES = {"a key frame each second": "keyint=30:bframes=2", "a key frame each 250 frames": "keyint=250:bframes=3"}


def run(data: Path | None, full: bool) -> Report:
    """The clips repeat one minute of generated footage. With `full` it is three, so the short clip has no repeats."""
    if data:
        return _on_videos(data)
    measured = stage("intake", lambda: _measure(SHORT_MINUTES if full else 1))
    speeds, (short, long) = measured["speed"], measured["memory"]
    targets = [
        *(at_least(f"times faster than OpenCV, {row['encode']}", row["times faster"], 2) for row in speeds),
        at_most(f"peak memory at {LONG_MINUTES} minutes (MB)", long["peak (MB)"], 1000),
        at_most(f"memory at {LONG_MINUTES} minutes over {SHORT_MINUTES}", long["peak (MB)"] / short["peak (MB)"], 1.2),
    ]
    return Report(targets, {"footage": f"generated, 1080p at {RATE} a second, {BIT_RATE // 10**6} Mbit/s", **measured})


def _on_videos(data: Path) -> Report:
    videos = [data] if data.is_file() else sorted(path for path in data.iterdir() if path.is_file())
    if not videos:
        raise Refusal(f"{data} holds no video.")
    rows = [{"video": video.name} | stage(video.name, partial(_race, video)) for video in videos]
    targets = [at_least(f"times faster than OpenCV, {row['video']}", row["times faster"], 2) for row in rows]
    return Report(targets, {"speed": rows})


def _race(video: Path) -> dict[str, float]:
    ours, theirs = _apart(_ours, video), _apart(_opencv, video)
    return {
        "ours (s)": ours["seconds"],
        "OpenCV (s)": theirs["seconds"],
        "times faster": theirs["seconds"] / ours["seconds"],
        "frames stored": ours["frames"],
        "peak (MB)": ours["peak (MB)"],
    }


def _measure(distinct_minutes: int) -> dict[str, Any]:
    speeds: list[dict[str, Any]] = []
    with TemporaryDirectory(prefix="lithotrace-intake-") as folder:
        sources = [Path(folder, f"{number}.mp4") for number in range(len(ENCODES))]
        _encode(sources, distinct_minutes)
        clip = Path(folder, "clip.mp4")
        for name, source in zip(ENCODES, sources, strict=True):
            _repeat(source, clip, SHORT_MINUTES // distinct_minutes)
            speeds.append({"encode": name} | _race(clip))
        _repeat(sources[0], clip, LONG_MINUTES // distinct_minutes)
        peaks = {SHORT_MINUTES: speeds[0], LONG_MINUTES: _apart(_ours, clip)}
    memory = [{"minutes": minutes, "peak (MB)": each["peak (MB)"]} for minutes, each in peaks.items()]
    return {"speed": speeds, "memory": memory}


def _ours(path: Path) -> int:
    study = create_study(name=uuid4().hex)
    procedure = get_procedure(patient=get_patient(study=study, code="generated"))
    return len(take_in(path=path, name=path.name, procedure=procedure, batch=Batch.objects.create(study=study)).frames)


def _opencv(path: Path) -> int:
    """Decodes on every core, and scores a quarter-size grey copy, as a careful person's loop would."""
    capture = cv2.VideoCapture(str(path))
    length = stretch_ms(round(1000 * capture.get(cv2.CAP_PROP_FRAME_COUNT) / capture.get(cv2.CAP_PROP_FPS)))
    best: dict[float, tuple[float, float]] = {}
    while (frame := capture.read()[1]) is not None:
        grey = cv2.cvtColor(cv2.resize(frame, None, fx=0.25, fy=0.25), cv2.COLOR_BGR2GRAY)
        sharpness = float(cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1][0, 0])
        moment = capture.get(cv2.CAP_PROP_POS_MSEC)
        if 10 < cv2.mean(grey)[0] < 245:
            best[moment // length] = max(best.get(moment // length, (0, 0)), (sharpness, moment))
    return len(best)


def _apart(work: Callable[[Path], int], path: Path) -> dict[str, float]:
    """In a fresh process, so that the peak of memory is this work's own."""
    with ProcessPoolExecutor(1, get_context("spawn"), initializer=django.setup) as process:
        return process.submit(_timed, work, path).result()


def _timed(work: Callable[[Path], int], path: Path) -> dict[str, float]:
    started = time.perf_counter()
    frames = work(path)
    seconds = time.perf_counter() - started
    # getrusage would report the parent's peak, which a child inherits.
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"seconds": seconds, "frames": frames, "peak (MB)": int(kilobytes) * 1024 / 1e6}


def _footage(minutes: int) -> Iterator[Picture]:
    """Moving scenes with sensor noise inside the field, which is what makes real video costly to decode."""
    random = np.random.default_rng(0)
    noise = random.integers(0, 10, (2 * HEIGHT, WIDTH, 3), np.uint8)
    for seed in range(minutes * 60 // SCENE_SECONDS):
        clip = Clip(
            seeded(seed), KINDS[seed % len(KINDS)], WIDTH // 2, HEIGHT // 2, outline="octagon", text="STUDY 0001"
        )
        field = cv2.resize(clip.field.astype(np.uint8), (WIDTH, HEIGHT))
        for number in range(SCENE_SECONDS * RATE):
            picture = np.asarray(cv2.resize(clip.at(number / RATE).picture, (WIDTH, HEIGHT)), np.uint8)
            top = random.integers(HEIGHT)
            cv2.add(picture, noise[top : top + HEIGHT], picture, field)
            yield picture


def _encode(paths: list[Path], minutes: int) -> None:
    containers = [av.open(path, "w") for path in paths]
    streams = []
    for container, structure in zip(containers, ENCODES.values(), strict=True):
        stream = container.add_stream("libx264", RATE, {"preset": "superfast", "x264-params": structure})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.bit_rate, stream.thread_type = WIDTH, HEIGHT, BIT_RATE, "AUTO"
        streams.append(stream)
    for number, picture in enumerate(_footage(minutes)):
        planes = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        frame.pts, frame.time_base = number, Fraction(1, RATE)
        for container, stream in zip(containers, streams, strict=True):
            container.mux(stream.encode(frame))
    for container, stream in zip(containers, streams, strict=True):
        container.mux(stream.encode(None))
        container.close()


def _repeat(source: Path, target: Path, times: int) -> None:
    with av.open(target, "w") as writer:
        for turn in range(times):
            with av.open(source) as reader:
                stream = reader.streams.video[0]
                if not turn:
                    copy = writer.add_stream_from_template(stream)
                shift = turn * round(Fraction(stream.frames, RATE) / (stream.time_base or 1))
                for packet in reader.demux(stream):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts, packet.stream = (
                            packet.pts + shift,
                            packet.dts + shift,
                            copy,
                        )
                        writer.mux(packet)
