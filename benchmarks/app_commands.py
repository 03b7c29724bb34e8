"""The work that is not a request: commands as a user runs them, a snapshot, and the choice of a round."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
from django.db import transaction

from annotate.jobs import running
from annotate.jobs.models import Job
from annotate.jobs.services import cancel
from annotate.learning import services as learning
from annotate.learning import snapshots
from annotate.rounds import candidates
from annotate.sam import embeddings
from annotate.sam.models import CachedEmbedding
from annotate.specimens.calls import waive_all
from benchmarks import app_rows
from benchmarks.app_addresses import World
from mlcore import synthetic
from mlcore.errors import Refusal

_BRIEFLY = ["--recipe=fast", "--set=steps=40", "--set=dino=false"]
_CACHED_AHEAD = 2000
Timings = dict[str, dict[str, float]]


def give_a_model(world: World) -> None:
    """A real segmenter, trained briefly on the few real frames, and the embedding that the generated frames share."""
    for job in Job.objects.unfinished():
        cancel(job)
    for frame in world.study.frames.all():
        embeddings.embedding_of(frame, world.study.encoder)
    embeddings.publish_decoder(world.study.encoder)
    world.pattern.frame.refresh_from_db()
    _see_through(learning.retrain(study=world.study, by=None, recipe="fast", settings={"steps": 40, "dino": False}))


def level(world: World) -> None:
    """Clear what earlier steps left waiting, so that a request takes the same path at both sizes."""
    Job.objects.unfinished().delete()
    waive_all(study=world.study, user=world.admin)


def cache_what_comes_next(world: World) -> None:
    """As the workers would have."""
    queued = world.study.assignments.filter(done=False).values_list("frame", flat=True)
    undrawn = world.study.frames.filter(status="new").order_by("lot").values_list("pk", flat=True)
    app_rows.cache(_shared_embedding(world), [*queued, *undrawn[:_CACHED_AHEAD]])


def jobs(world: World) -> Timings:
    study = world.study
    sample = candidates.sample(study, candidates.TRAINING, study.rounds.count())
    app_rows.cache(_shared_embedding(world), [frame.pk for frame in sample])

    def snapshot() -> None:
        with transaction.atomic():
            snapshots.take(study).save()
            transaction.set_rollback(True)

    def choose() -> None:
        if not _see_through(learning.request_round(study=study, by=None))["frames"]:
            raise Refusal("The round is empty, so choosing it was not timed.")

    return {"taking a snapshot": _timed(snapshot), "choosing a round": _timed(choose)}


def commands(world: World, *, is_last: bool, full: bool) -> Timings:
    """`weights` reads no study, and `up` is timed where the server starts."""
    study = f"--study={world.study.slug}"
    with tempfile.TemporaryDirectory(prefix="lithotrace-bench-") as scratch:
        folder = Path(scratch)
        folder.chmod(0o711)
        pictures = synthetic.write_dataset(folder / "set", 1, 1, seed=world.study.patients.count()) / "images"
        (folder / "labs.csv").write_text("patient,composition\nvisitor,cystine\n")
        cache_what_comes_next(world)
        lines: dict[str, list[object]] = {
            "import": ["import", pictures, study, "--patient=visitor", "--approve"],
            "labs import": ["labs", "import", folder / "labs.csv", study],
            "models": ["models", study],
            "predict": ["predict", pictures, study, f"--out={folder / 'predicted'}"],
            "export --format csv": ["export", folder / "export", study, "--format=csv"],
            "recover": ["recover", world.admin.username],
            "doctor": ["doctor"],
        }
        # The stand-in classifier has no weights to predict with.
        stand_in = world.study.models.filter(pk=world.pattern.classifier.pk)
        stand_in.update(live=False)
        level(world)
        found = {name: _command(*line) for name, line in lines.items()}
        if is_last:
            # It removes the stored export too, which the walk of addresses needs.
            found["withdraw"] = _command("withdraw", "visitor", study, "--confirm=visitor")
        if full or not is_last:
            found["backup"] = _command("backup", folder / "backup.zip")
            found["restore"] = _command("restore", folder / "backup.zip", LITHOTRACE_HOME=str(folder / "restored"))
        if full:
            app_rows.cache(_shared_embedding(world), [row.frame_id for row in snapshots.take(world.study).frame_rows])
            found["train, for 40 steps"] = _command("train", study, *_BRIEFLY)
        stand_in.update(live=True)
    return found


def _shared_embedding(world: World) -> CachedEmbedding:
    return CachedEmbedding.objects.get(frame=world.pattern.frame)


def _see_through(job: Job) -> dict[str, Any]:
    return running.see_through(job, lambda done, total, message: None)


def _timed(work: Callable[[], None]) -> dict[str, float]:
    started = time.perf_counter()
    work()
    return {"s": time.perf_counter() - started}


def _command(*arguments: object, **environment: str) -> dict[str, float]:
    """Its seconds, and the most memory that it was seen to hold."""
    line, started, most = [sys.executable, "-m", "annotate", *map(str, arguments)], time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as said:
        process = psutil.Popen(line, env=os.environ | environment, stdout=said, stderr=subprocess.STDOUT)
        while process.poll() is None:
            most = max(most, process.memory_info().rss)
            time.sleep(0.02)
        # Without workers, `doctor` rightly finds fault.
        if process.returncode and arguments[0] != "doctor":
            said.seek(0)
            raise Refusal(f"`{arguments[0]}` failed: {said.read()[-300:]}")
    return {"s": time.perf_counter() - started, "MB": most / 10**6}
