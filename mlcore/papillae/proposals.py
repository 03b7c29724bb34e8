"""The frames that could represent a papilla: the sharpest of those near the moment at which it was marked."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from mlcore.media.base import Media, spread
from mlcore.media.blanking import Blanking
from mlcore.media.choosing import Score, Scorer

REACH_MS = 1500
MOST_PROPOSALS = 4
_LOOKS = 24
_USUAL_CHANGES_IN_A_JUMP, _JUMP_RANGE = 4, (0.08, 0.3)
_LEAST_SHARE_OF_THE_SHARPEST = 0.6


def propose(media: Media, blanking: Blanking, marked_ms: int, neighbours: Collection[int] = ()) -> list[int]:
    """Times, best first. None is dark or washed out, or nearer to a neighbour's mark than to this one."""
    distances = np.abs(media.times - marked_ms)
    is_near = distances <= REACH_MS
    for other in neighbours:
        is_near &= distances <= np.abs(media.times - other)
    looks = np.union1d(spread(media.times[is_near], _LOOKS), [marked_ms])
    scorer = Scorer(blanking, media.width, media.height)
    scores = _same_view([(time, scorer(picture)) for time, picture in media.pictures(looks)], marked_ms)
    sharpness = {time: score.sharpness for time, score in scores if not score.fault}
    least = _LEAST_SHARE_OF_THE_SHARPEST * max(sharpness.values(), default=0)
    # Frames that follow each other are the same view, which would leave nothing to choose between.
    gap = (scores[-1][0] - scores[0][0]) / (2 * MOST_PROPOSALS)
    chosen: list[int] = []
    for time in sorted(sharpness, key=lambda time: -sharpness[time]):
        if sharpness[time] >= least and all(abs(time - other) >= gap for other in chosen):
            chosen.append(time)
    return chosen[:MOST_PROPOSALS]


def _same_view(scores: list[tuple[int, Score]], marked_ms: int) -> list[tuple[int, Score]]:
    """The run of looks round the mark in which the view never jumps. Past a jump, another papilla may be in view."""
    changes = np.array([1 - (new.likeness @ old.likeness[4]).max() for (_, old), (_, new) in pairwise(scores)])
    # Two papillae look much alike, so in a calm video a small change is already a jump.
    jump = np.clip(_USUAL_CHANGES_IN_A_JUMP * np.median(changes), *_JUMP_RANGE) if len(changes) else 0
    runs = np.cumsum([0, *(changes > jump)])
    marked = runs[sum(time <= marked_ms for time, _ in scores) - 1]
    return [look for look, run in zip(scores, runs, strict=True) if run == marked]
