"""Carrying a mask to the following frames with SAM 2's tracking, beside copying it forward unchanged."""

import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from annotate.accounts.models import User
from annotate.cases.services import add_frame
from annotate.jobs.running import see_through
from annotate.sam import services
from annotate.studies.models import Study
from benchmarks import samples
from benchmarks.report import Report, Target
from benchmarks.seeds import seeded
from benchmarks.stages import stage
from mlcore import masks, synthetic
from mlcore.errors import Refusal
from mlcore.masks import Mask
from mlcore.sam import tracking
from mlcore.sam.simulation import iou

FOLLOWING = 10
"""Frames of a given sequence to carry the mask through, unless the run is full."""
SECONDS_APART = 2
NEIGHBOURS = 3


def run(data: Path | None, full: bool) -> Report:
    sets = {}
    if data:
        sequences = [files[: None if full else FOLLOWING + 1] for files in samples.held_back(data) if len(files) > 1]
        if not sequences:
            raise Refusal(f"No patient in {data} has more than one frame, so there is nothing to carry a mask to.")
        sets[data.name] = [partial(_sequence, files) for files in sequences]
    study, tracer = samples.study_with_tracer()
    sets["generated video"] = [partial(_video, study, tracer, seeded(seed)) for seed in range(18 if full else 6)]

    rows = []
    for name, measures in sets.items():
        results = [stage(f"{name} {index}", measure) for index, measure in enumerate(tqdm(measures, desc=name))]
        means = {figure: mean(result[figure] for result in results) for figure in results[0]}
        wins = sum(result["IoU tracked"] > result["IoU copied"] for result in results)
        rows.append({"set": name, "sequences": len(results), "tracking ahead on": wins, **means})
    return Report(
        [
            Target(f"IoU on {row['set']}, against copying", round(tracked, 4), round(copied, 4), tracked > copied)
            for row in rows
            for tracked, copied in [(row["IoU tracked"], row["IoU copied"])]
        ],
        {"Means over sequences": rows},
    )


def _sequence(files: list[Path]) -> dict[str, Any]:
    first, *following = (np.asarray(Image.open(file).convert("RGB")) for file in files)
    drawn, *truths = map(samples.true_mask, files)
    started = time.perf_counter()
    crop = (0, 0, drawn.shape[1], drawn.shape[0])
    tracked = tracking.track(first, [drawn], crop, ((picture, True) for picture in following))
    return _scores(drawn, [found for [found] in tracked], truths, started)


def _video(study: Study, tracer: User, seed: int) -> dict[str, Any]:
    """The product's own job, on an imported video whose frames lie seconds apart."""
    clip = synthetic.Clip(seed, synthetic.KINDS[seed % len(synthetic.KINDS)], 960, 540)
    with tempfile.TemporaryDirectory() as scratch:
        video = synthetic.write_video(Path(scratch, "clip.mp4"), clip, seconds=SECONDS_APART * NEIGHBOURS + 1)
        recording = samples.import_file(study, video)[0].recording
    # The same spacing every time, whichever frames intake chose.
    frames = [add_frame(recording=recording, time_ms=step * SECONDS_APART * 1000) for step in range(NEIGHBOURS + 1)]
    recording.frames.exclude(pk__in=[frame.pk for frame in frames]).delete()
    drawn, *truths = (clip.at(frame.time_ms / 1000).mask() for frame in frames)
    shape = {"number": 1, "label": study.labels.get(name="stone").pk, "mask": masks.encode(drawn)}
    started = time.perf_counter()
    propagation = services.start_propagation(frame=frames[0], tracer=tracer, shapes=[shape], before=0, after=NEIGHBOURS)
    assert propagation.job
    see_through(propagation.job, lambda *_: None)
    found = [
        masks.decode(masks.union([shape["mask"] for shape in shapes or []], *drawn.shape), *drawn.shape)
        for shapes in propagation.suggestions.order_by("frame__time_ms").values_list("shapes", flat=True)
    ]
    return _scores(drawn, found, truths, started)


def _scores(drawn: Mask, found: list[Mask], truths: list[Mask], started: float) -> dict[str, Any]:
    return {
        "IoU tracked": mean(map(iou, found, truths)),
        "IoU copied": mean(iou(drawn, truth) for truth in truths),
        "seconds a frame": (time.perf_counter() - started) / len(truths),
    }
