"""Scoring untraced frames with the live models, and keeping a bounded pool of the results. Workers' side."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from django.db.models import Exists, OuterRef
from PIL import Image

from annotate.cases.models import Frame
from annotate.jobs.running import Run
from annotate.learning import services as learning
from annotate.learning.models import ModelVersion
from annotate.learning.shots import PassingShot, StoredShot, loaded
from annotate.rounds import candidates
from annotate.rounds.models import Outlook
from annotate.tracing.models import Assignment
from mlcore import masks, recipes, selection
from mlcore.examples import Call, Outline, Sighting
from mlcore.segmentation.uncertainty import Chances
from mlcore.selection import looking
from mlcore.selection.pool import MOST_SCORED, shortlist

MOST_KEPT = 400
_SHADES = 16
_MAGENTA = (255, 0, 200)


def score_arrivals(run: Run) -> dict[str, Any]:
    """Score the most promising of the frames that were just embedded, so that the next round can take them."""
    study = run.job.study
    live = learning.live_model(study.pk)
    assert live
    arrivals = Frame.objects.filter(study=study, pk__in=run.job.arguments["frames"], status=Frame.Status.NEW)
    frames = list(arrivals.filter(patient__split__in=candidates.TRAINING).order_by("lot"))
    frames = shortlisted(frames, candidates.traced(study), run.job.pk)
    of(run, live, frames, selection.strategy(learning.current_strategy(study.pk)))
    prune(live)
    if frames:
        learning.top_up(study)
    return {"scored": len(frames)}


def shortlisted(frames: Sequence[Frame], traced: Sequence[Frame], seed: int) -> list[Frame]:
    return [frames[row] for row in shortlist(candidates.pool(frames, traced), seed, MOST_SCORED)]


def of(run: Run, live: ModelVersion, frames: Sequence[Frame], strategy: selection.Strategy) -> dict[Frame, Outlook]:
    """Each frame's kept outlook, or a new one if that lacks what the strategy reads."""
    classifier = learning.live_model(live.study_id, recipes.COMPOSITION) if strategy.needs_classifier else None
    kept = Outlook.objects.filter(frame__in=frames, model=live, passes__gte=strategy.passes).defer("overlay")
    found = (kept.filter(classifier=classifier) if classifier else kept).in_bulk()
    labels = list(live.study.labels.all())
    names, stones = {label.pk: label.name for label in labels}, [label.pk for label in labels if label.is_stone]
    missing = [frame for frame in frames if frame.pk not in found or found[frame.pk].pixel_hash != frame.pixel_hash]
    for done, frame in enumerate(missing):
        run.progress(done, len(missing), "Scoring frames")
        shot = StoredShot(frame, live.encoder)
        survey = loaded(live).survey(shot, strategy.passes)
        call = _call(classifier, frame, survey.outline, stones) if classifier else None
        found[frame.pk] = Outlook(
            frame=frame,
            model=live,
            classifier=classifier,
            passes=strategy.passes,
            pixel_hash=frame.pixel_hash,
            look=looking.look(shot, survey, names, call)._asdict(),
            masks={str(label): counts for label, counts in survey.outline.masks.items()},
            overlay=_overlay(survey.map),
            candidates=survey.outline.candidates,
        )
    Outlook.objects.bulk_create(
        [found[frame.pk] for frame in missing],
        update_conflicts=True,
        unique_fields=["frame"],
        update_fields=["model", "classifier", "passes", "pixel_hash", "look", "masks", "overlay", "candidates"],
    )
    return {frame: found[frame.pk] for frame in frames}


def prune(live: ModelVersion) -> None:
    """Keep those of rounds' picks, for their overlays, and the live model's most doubtful."""
    is_picked = Exists(Assignment.objects.filter(frame=OuterRef("frame"), round__isnull=False))
    spare = Outlook.objects.filter(~is_picked, model__study=live.study_id)
    best = spare.filter(model=live, frame__status=Frame.Status.NEW, look__is_spoilt=False).order_by("-look__doubt")
    spare.exclude(pk__in=best.values("pk")[:MOST_KEPT]).delete()


def _call(classifier: ModelVersion, frame: Frame, found: Outline, stones: list[int]) -> Call | None:
    size = frame.height, frame.width
    counts = masks.union([found.masks[label] for label in stones if label in found.masks], *size)
    if not masks.area(counts, *size):
        return None
    return loaded(classifier).predict([Sighting(PassingShot(frame, classifier.encoder), counts)])


def _overlay(entropy: Chances) -> bytes:
    picture, file = Image.fromarray(np.rint(entropy * (_SHADES - 1)).astype(np.uint8)), io.BytesIO()
    picture.putpalette(_MAGENTA * _SHADES)
    picture.save(file, "PNG", transparency=bytes(np.linspace(0, 210, _SHADES, dtype=np.uint8)))
    return file.getvalue()
