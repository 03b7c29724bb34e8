"""Counting a tuned decoder's clicks on other patients, beside the stock decoder's and the live one's."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from statistics import fmean
from typing import Any

from annotate.cases.models import Patient
from annotate.jobs.running import Watcher
from annotate.learning import scoring
from annotate.learning.models import ModelVersion
from annotate.learning.scoring import gate
from annotate.learning.services import live_model
from annotate.learning.shots import loaded
from annotate.learning.snapshots import Labels
from mlcore import masks
from mlcore.evaluation import clicks
from mlcore.examples import TracedShape
from mlcore.sam import graphs, variants
from mlcore.sam.decoder import Decoder
from mlcore.segmentation.pieces import pieces

TRAIN, VALIDATION, TEST = Patient.Split.TRAIN, Patient.Split.VALIDATION, Patient.Split.TEST
MOST_SHAPES = 120
"""In each split, which bounds the time that scoring takes."""


def examples(labels: Labels) -> Sequence[TracedShape]:
    return clicks.clickable(labels.frames[TRAIN])


def assess(model: Any, labels: Labels, live: ModelVersion | None, report: Watcher) -> gate.Assessment:
    """The scores are of what tracers would get: the stock decoder, wherever the tuned one is not `used_for` a label."""
    study = labels.snapshot.study
    stock = Decoder(graphs.decoder_graph(variants.variant(study.encoder)).read_bytes())
    shapes = {}
    for split in (VALIDATION, TEST):
        known = [each for each in clicks.clickable(labels.frames[split]) if each.label in model.settings["labels"]]
        shapes[split] = clicks.spread(known, MOST_SHAPES)
    starts = [shapes[VALIDATION], _prefilled(shapes[VALIDATION], labels, report)]
    needed = cache(clicks.needed)

    def count(tuned: Any, some: Sequence[TracedShape]) -> list[int]:
        used_for = tuned.settings["used_for"] if tuned else ()
        shown = scoring.each(some, report, "Counting clicks")
        return [needed(tuned.decoder if each.label in used_for else stock, each) for each in shown]

    def means(tuned: Any, only: Iterable[int] = model.settings["labels"]) -> list[float]:
        """From an empty frame, and from a pre-fill."""
        parts = ([each for each in part if each.label in only] for part in starts)
        return [fmean(clicks.capped(count(tuned, part)) or [0]) for part in parts]

    # If it helps with no label, it keeps them all, so that its scores show by how much it lost.
    if helped := [each for each in model.settings["labels"] if _beats(means(model, [each]), means(None, [each]))]:
        model.settings["used_for"] = helped
    scores: dict[str, Any] = {
        split.value: clicks.score(some, count(model, some), count(None, some)) or {} for split, some in shapes.items()
    }
    if not scores[VALIDATION]:
        return gate.Assessment(scores, False, "It did not go live: there are too few validation patients to score it.")
    new, rivals = means(model), {"the stock decoder": means(None)}
    if live and live.encoder == study.encoder:
        rivals[str(live)] = means(loaded(live))
    wins = all(_beats(new, old) for old in rivals.values())
    empty, prefilled = (" and ".join(f"{old[at]:.2f} for {name}" for name, old in rivals.items()) for at in (0, 1))
    verdict = (
        f"It {'went' if wins else 'did not go'} live: {new[0]:.2f} clicks against {empty}, "
        f"on the same validation shapes ({len(starts[0])})."
    )
    if starts[1]:
        verdict += f" From a pre-fill ({len(starts[1])}): {new[1]:.2f} against {prefilled}."
    return gate.Assessment(scores, wins, verdict)


def _beats(ours: Sequence[float], theirs: Sequence[float]) -> bool:
    """Most pre-fills need no click from either, so there a tie is enough."""
    return ours[0] < theirs[0] and ours[1] <= theirs[1]


def _prefilled(shapes: Sequence[TracedShape], labels: Labels, report: Watcher) -> list[TracedShape]:
    """Those that this run's segmenter, or else the live one, finds. Each starts from the piece that covers it most."""
    prefill, study = labels.prefill, labels.snapshot.study
    if not prefill:
        if not (live := live_model(study.pk)) or live.encoder != study.encoder:
            return []
        prefill = cache(lambda shot: loaded(live).predict(shot).masks)
    found = []
    for shape in scoring.each(shapes, report, "Pre-filling"):
        size, predicted = (shape.shot.height, shape.shot.width), prefill(shape.shot).get(shape.label)
        parts = pieces(predicted, *size) if predicted else []
        covers = {each: masks.overlap([each], [shape.counts], *size)[2] for each in parts}
        if any(covers.values()):
            found.append(replace(shape, start=max(covers, key=covers.__getitem__)))
    return found
