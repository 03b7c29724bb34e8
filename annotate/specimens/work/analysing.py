"""The job that analyses a video. Each run does one slice of one stage, and asks for the next."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from django.core.files import File
from django.core.files.storage import default_storage

from annotate.cases import footage
from annotate.cases.files import NewFiles, blanking_of, delete_on_commit, new_files
from annotate.jobs.running import Run
from annotate.jobs.services import enqueue
from annotate.learning.shots import loaded
from annotate.specimens import jobs, models
from annotate.specimens.models import Analysis
from annotate.specimens.work import stones
from mlcore.analysis import Analyser, Look, look_times
from mlcore.media.base import Media
from mlcore.media.opening import open_media
from mlcore.media.playback import join_playback


def analyse(run: Run) -> None:
    rows = Analysis.objects.filter(pk=run.job.arguments["analysis"], video="")
    if not (analysis := rows.select_related("recording__footage", "segmenter", "classifier").first()):
        return
    recording, deadline = analysis.recording, time.monotonic() + jobs.SECONDS_PER_SLICE
    looked, new_looks, spent = analysis.looks.count(), [], []

    def analyser(message: str) -> Analyser:
        def go_on(done: int, total: int) -> bool:
            run.progress(done, total, message)
            return time.monotonic() < deadline

        labels = set(map(str, stones.stone_labels(recording.study)))
        return Analyser(recording.width, recording.height, blanking_of(recording), labels, go_on)

    with new_files(recording) as files:
        if looked < len(look_times(footage.times(recording))):
            with footage.original(recording) as media:
                model = analysis.segmenter
                new_looks = analyser("Looking for stones").look(media, loaded(model), model.encoder, looked)
        elif analysis.votes is None:
            analysis.votes = _vote(analysis, analyser("Naming the stone"))
        else:
            spent = _draw(analysis, analyser("Drawing the overlay"), files)
        with run.finishing():
            if not rows.select_for_update().exists():
                delete_on_commit(files.names)
                return
            analysis.save()
            models.Look.objects.bulk_create(models.Look(analysis=analysis, **look._asdict()) for look in new_looks)
            delete_on_commit(spent)
            if not analysis.video:
                enqueue(jobs.ANALYSE, study=run.job.study, by=run.job.started_by, analysis=analysis.pk)


def _looks(analysis: Analysis) -> list[Look]:
    return [Look._make(row) for row in analysis.looks.values_list(*Look._fields)]


def _vote(analysis: Analysis, analyser: Analyser) -> list[dict[str, Any]]:
    if not (model := analysis.classifier):
        return []
    with footage.original(analysis.recording) as media:
        return analyser.vote(media, loaded(model), model.encoder, _looks(analysis))


def _draw(analysis: Analysis, analyser: Analyser, files: NewFiles) -> list[str]:
    """Add a part to the video, and join the parts after the last. Returns the files that are no longer needed."""
    recording, copy = analysis.recording, analysis.recording.footage.playback
    colours = {str(pk): colour for pk, colour in recording.study.labels.values_list("pk", "colour")}
    with TemporaryDirectory() as folder, _opened(str(copy)) if copy else footage.original(recording) as film:
        path = Path(folder, "overlay.mp4")

        def store() -> str:
            with path.open("rb") as file:
                return files.put(f"overlay-{uuid4().hex}.mp4", File(file))

        analysis.frames_drawn = analyser.draw(
            film, _looks(analysis), analysis.votes or (), colours, path, analysis.frames_drawn, is_playback=bool(copy)
        )
        analysis.parts.append(store())
        if analysis.frames_drawn < len(film.times):
            return []
        join_playback((default_storage.open(name) for name in analysis.parts), film.times, path)
        spent, analysis.parts, analysis.video = analysis.parts, [], store()
        return spent


@contextmanager
def _opened(name: str) -> Iterator[Media]:
    stored: Any = default_storage.open(name)
    with stored, open_media(stored.file) as media:
        yield media
