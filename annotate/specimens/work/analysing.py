"""Analysing a video in three stages: look for stones, count the votes, draw the overlay. Each job does one slice."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import numpy as np
from django.core.files import File
from django.core.files.storage import default_storage

from annotate.cases import footage
from annotate.cases.files import NewFiles, blanking_of, delete_on_commit, new_files
from annotate.jobs.running import Run
from annotate.jobs.services import enqueue
from annotate.learning.shots import loaded
from annotate.specimens import jobs
from annotate.specimens.models import Analysis, Look
from annotate.specimens.work import stones
from mlcore import masks
from mlcore.examples import LoadedShot, Outline, Sighting
from mlcore.media.base import Times
from mlcore.media.overlay import Overlay, look_times
from mlcore.media.playback import join_playback, write_playback
from mlcore.selection.looking import is_spoilt

MOST_VOTES = 60


def analyse(run: Run) -> None:
    rows = Analysis.objects.filter(pk=run.job.arguments["analysis"], video="")
    if not (analysis := rows.select_related("recording", "segmenter", "classifier").first()):
        return
    recording, deadline = analysis.recording, time.monotonic() + jobs.SECONDS_PER_SLICE
    times = footage.times(recording)
    due = look_times(times)
    looked, new_looks, spent = analysis.looks.count(), [], []

    def has_time() -> bool:
        return time.monotonic() < deadline

    with new_files(recording) as files:
        if looked < len(due):
            for look in _looks(analysis, due[looked:]):
                new_looks.append(look)
                run.progress(looked + len(new_looks), len(due), "Looking for stones")
                if not has_time():
                    break
        elif analysis.votes is None:
            analysis.votes = list(_votes(analysis, run))
        else:
            spent = _draw(analysis, times, files, run, has_time)
        with run.finishing():
            if not rows.select_for_update().exists():
                delete_on_commit(files.names)
                return
            analysis.save()
            Look.objects.bulk_create(new_looks)
            delete_on_commit(spent)
            if not analysis.video:
                enqueue(jobs.ANALYSE, study=run.job.study, by=run.job.started_by, analysis=analysis.pk)


def _shots(analysis: Analysis, times: Any, encoder: str) -> Iterator[tuple[int, LoadedShot]]:
    recording = analysis.recording
    crop = blanking_of(recording).crop(recording.width, recording.height)
    return ((moment, LoadedShot(picture, crop, encoder)) for moment, picture in footage.pictures(recording, times))


def _looks(analysis: Analysis, times: Times) -> Iterator[Look]:
    recording = analysis.recording
    size, labels = (recording.height, recording.width), stones.stone_labels(recording.study)
    field = int(blanking_of(recording).mask(recording.width, recording.height).sum())
    for moment, shot in _shots(analysis, times, analysis.segmenter.encoder):
        # A segmenter may take a blank picture for one great stone, which as the largest view would then vote.
        outline = Outline({}, {}) if is_spoilt(shot) else loaded(analysis.segmenter).predict(shot)
        found = {label: counts for label, counts in outline.masks.items() if masks.area(counts, *size)}
        share = min(1, masks.area(stones.stone_in(outline, labels, shot), *size) / field)
        yield Look(analysis=analysis, time_ms=moment, masks=found, stone_share=share)


def _votes(analysis: Analysis, run: Run) -> Iterator[dict[str, Any]]:
    """The largest view from each of at most MOST_VOTES runs of looks at a stone."""
    looks, recording = list(analysis.looks.filter(stone_share__gt=0)), analysis.recording
    if not (looks and analysis.classifier):
        return
    runs = np.array_split(np.arange(len(looks)), min(MOST_VOTES, len(looks)))
    voters = [max((looks[place] for place in each), key=lambda look: look.stone_share) for each in runs]
    labels = {str(label) for label in stones.stone_labels(recording.study)}
    shots = _shots(analysis, [look.time_ms for look in voters], analysis.classifier.encoder)
    sightings = (
        Sighting(shot, masks.union([look.masks[each] for each in labels & look.masks.keys()], shot.height, shot.width))
        for look, (_, shot) in zip(voters, shots, strict=True)
    )
    for done, (alone, so_far) in enumerate(loaded(analysis.classifier).follow(sightings)):
        run.progress(done, len(voters), "Naming the stone")
        yield {"time_ms": voters[done].time_ms, "alone": asdict(alone), "so_far": asdict(so_far)}


def _draw(analysis: Analysis, times: Times, files: NewFiles, run: Run, has_time: Callable[[], bool]) -> list[str]:
    """Add a part to the video, and join the parts after the last. Returns the files that are no longer needed."""
    recording = analysis.recording
    colours = {str(pk): colour for pk, colour in recording.study.labels.values_list("pk", "colour")}
    looks = {
        look.time_ms: [(colours[label], counts) for label, counts in look.masks.items() if label in colours]
        for look in analysis.looks.filter(time_ms__gte=times[analysis.frames_drawn])
    }
    captions = [(vote["time_ms"], _caption(vote["so_far"])) for vote in analysis.votes or ()]
    overlay = Overlay(looks, captions, recording.width, recording.height)

    def go_on(done: int) -> bool:
        run.progress(done, len(times), "Drawing the overlay")
        # A part ends only where the next can start from fresh masks.
        return has_time() or done == len(times) or int(times[done]) not in looks

    with TemporaryDirectory() as folder, footage.original(recording) as media:
        path = Path(folder, "overlay.mp4")

        def store() -> str:
            with path.open("rb") as file:
                return files.put(f"overlay-{uuid4().hex}.mp4", File(file))

        start = analysis.frames_drawn
        analysis.frames_drawn = write_playback(media, blanking_of(recording), path, start, go_on, overlay.paint)
        analysis.parts.append(store())
        if analysis.frames_drawn < len(times):
            return []
        join_playback((default_storage.open(name) for name in analysis.parts), times, path)
        spent, analysis.parts, analysis.video = analysis.parts, [], store()
        return spent


def _caption(call: dict[str, Any]) -> str:
    return f"So far: {call['likeliest']} {call['confidence']:.0%}" if call["is_sure"] else "So far: not sure"
