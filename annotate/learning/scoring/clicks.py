"""Counting a tuned decoder's clicks on other patients, beside the stock decoder's and the live one's."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from annotate.cases.models import Patient
from annotate.jobs.running import Watcher
from annotate.learning import scoring
from annotate.learning.models import ModelVersion
from annotate.learning.scoring import gate
from annotate.learning.shots import loaded
from annotate.learning.snapshots import Labels
from mlcore.evaluation import clicks
from mlcore.examples import TracedShape
from mlcore.sam import graphs, variants
from mlcore.sam.decoder import Decoder

TRAIN, VALIDATION, TEST = Patient.Split.TRAIN, Patient.Split.VALIDATION, Patient.Split.TEST
MOST_SHAPES = 120
"""In each split, which bounds the time that scoring takes."""


def examples(labels: Labels, trained: scoring.Trained) -> Sequence[TracedShape]:
    return clicks.clickable(labels.frames[TRAIN])


def assess(
    model: Any, labels: Labels, live: ModelVersion | None, report: Watcher, trained: scoring.Trained
) -> gate.Assessment:
    """The scores are of what tracers would get: the stock decoder, wherever the tuned one is not `used_for` a label."""
    study = labels.snapshot.study
    stock_decoder = Decoder(graphs.decoder_graph(variants.variant(study.encoder)).read_bytes())
    shapes, stock, counts = {}, {}, {}
    for split in (VALIDATION, TEST):
        known = [each for each in clicks.clickable(labels.frames[split]) if each.label in model.settings["labels"]]
        shapes[split] = clicks.spread(known, MOST_SHAPES)
        shown = scoring.each(shapes[split], report, f"Counting the stock decoder's clicks on {split} patients")
        stock[split] = [clicks.needed(stock_decoder, shape) for shape in shown]

    def count(tuned: Any, split: Patient.Split) -> list[int]:
        shown = scoring.each(shapes[split], report, f"Counting tuned clicks on {split} patients")
        return [
            clicks.needed(tuned.decoder, shape) if shape.label in tuned.settings["used_for"] else theirs
            for shape, theirs in zip(shown, stock[split], strict=True)
        ]

    found = count(model, VALIDATION)
    # If it helps with no label, it keeps them all, so that its scores show by how much it lost.
    if helped := clicks.labels_helped(shapes[VALIDATION], found, stock[VALIDATION]):
        model.settings["used_for"] = helped
    counts[VALIDATION] = [
        ours if shape.label in model.settings["used_for"] else theirs
        for shape, ours, theirs in zip(shapes[VALIDATION], found, stock[VALIDATION], strict=True)
    ]
    counts[TEST] = count(model, TEST)
    scores: dict[str, Any] = {
        each.value: clicks.score(shapes[each], counts[each], stock[each]) or {} for each in shapes
    }
    if not scores[VALIDATION]:
        return gate.Assessment(scores, False, "It did not go live: there are too few validation patients to score it.")
    rivals = {"the stock decoder": stock[VALIDATION]}
    if live and live.encoder == study.encoder:
        rivals[str(live)] = count(loaded(live), VALIDATION)
    new, olds = (
        fmean(clicks.capped(counts[VALIDATION])),
        {name: fmean(clicks.capped(each)) for name, each in rivals.items()},
    )
    wins = new < min(olds.values())
    against = " and ".join(f"{old:.2f} for {name}" for name, old in olds.items())
    figures = f"{new:.2f} clicks against {against}, on the same validation shapes ({len(found)})"
    return gate.Assessment(scores, wins, f"It {'went' if wins else 'did not go'} live: {figures}.")
