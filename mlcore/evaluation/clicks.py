"""How many clicks a decoder needs to reach a good outline."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypedDict

import numpy as np

from mlcore import masks
from mlcore.evaluation.intervals import Estimate, estimate
from mlcore.examples import Shot, TracedFrame, TracedShape
from mlcore.sam import simulation
from mlcore.sam.decoder import Decoder, Prompt
from mlcore.sam.mending import common
from mlcore.sam.placement import Placement

_SMALLEST_SHARE = 0.001


class ClickScore(TypedDict):
    """Means over shapes. One that is never reached is a failure, and counts as the most clicks allowed."""

    clicks: Estimate
    stock_clicks: Estimate
    saved: Estimate
    failures: int
    stock_failures: int


def clickable(frames: Iterable[TracedFrame]) -> list[TracedShape]:
    """The shapes that are large enough to be clicked with the whole field in view. Tracers zoom in on the others."""
    shapes = (TracedShape(each.shot, *shape, each.patient) for each in frames for shape in each.shapes)
    return list(filter(_is_clickable, shapes))


def spread(shapes: Sequence[TracedShape], most: int) -> list[TracedShape]:
    """At most so many, shared out evenly among the labels, and within a label among the patients."""
    for key in (lambda shape: (shape.label, shape.patient), lambda shape: shape.label):
        seen: Counter[object] = Counter()
        turns = []
        for shape in shapes:
            seen[key(shape)] += 1
            turns.append(seen[key(shape)])
        shapes = [shapes[place] for place in np.argsort(turns, kind="stable")]
    return list(shapes[:most])


def _is_clickable(shape: TracedShape) -> bool:
    shot, (left, top, right, bottom) = shape.shot, shape.shot.crop
    coded = shape.counts, shot.height, shot.width
    area, bounds = masks.area(*coded), masks.bounds(*coded)
    return area >= _SMALLEST_SHARE * (right - left) * (bottom - top) and common(bounds, shot.crop) is not None


def answering(decoder: Decoder, shot: Shot, label: int) -> simulation.Answer:
    """What the editor shows after each click."""
    embedding, placement, size = shot.embedding(), Placement(shot.variant, shot.crop), (shot.height, shot.width)
    return lambda points, mask: next(decoder.masks(embedding, placement, Prompt(points, None, mask, label), size))


def needed(decoder: Decoder, shape: TracedShape) -> int:
    """Clicks from the shape's start, or `simulation.FAILED`."""
    size = shape.shot.height, shape.shot.width
    truth, start = masks.decode(shape.counts, *size), masks.decode(shape.start, *size) if shape.start else None
    return simulation.clicks_needed(simulation.trace(answering(decoder, shape.shot, shape.label), truth, start))


def capped(counts: Sequence[int]) -> list[int]:
    return [min(count, simulation.MOST_CLICKS) for count in counts]


def score(shapes: Sequence[TracedShape], counts: Sequence[int], stock: Sequence[int]) -> ClickScore | None:
    """None with too few patients."""
    ours, theirs, patients = capped(counts), capped(stock), [shape.patient for shape in shapes]
    clicks, stock_clicks, saved = (
        estimate(each, patients) for each in (ours, theirs, np.subtract(theirs, ours).tolist())
    )
    if not (clicks and stock_clicks and saved):
        return None
    return ClickScore(
        clicks=clicks,
        stock_clicks=stock_clicks,
        saved=saved,
        failures=counts.count(simulation.FAILED),
        stock_failures=stock.count(simulation.FAILED),
    )
