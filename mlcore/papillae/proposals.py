"""The frames that could represent a papilla: the sharpest of those near the moment at which it was marked."""

from collections.abc import Collection

import numpy as np

from mlcore.media.base import Media
from mlcore.media.blanking import Blanking
from mlcore.media.choosing import Scorer, spread

REACH_MS = 1500
MOST_PROPOSALS = 4
_LOOKS = 24
_LEAST_SHARE_OF_THE_SHARPEST = 0.6


def propose(media: Media, blanking: Blanking, marked_ms: int, neighbours: Collection[int] = ()) -> list[int]:
    """Times, best first. None is dark or washed out, or nearer to a neighbour's mark than to this one."""
    distances = np.abs(media.times - marked_ms)
    is_near = distances <= REACH_MS
    for other in neighbours:
        is_near &= distances <= np.abs(media.times - other)
    looks = np.union1d(spread(media.times[is_near], _LOOKS), [marked_ms])
    scorer = Scorer(blanking, media.width, media.height)
    scores = [(time, scorer(picture)) for time, picture in media.pictures(looks)]
    sharpness = {time: score.sharpness for time, score in scores if not score.fault}
    least = _LEAST_SHARE_OF_THE_SHARPEST * max(sharpness.values(), default=0)
    # Frames that follow each other are the same view, which would leave nothing to choose between.
    gap = (looks[-1] - looks[0]) / (2 * MOST_PROPOSALS)
    chosen: list[int] = []
    for time in sorted(sharpness, key=lambda time: -sharpness[time]):
        if sharpness[time] >= least and all(abs(time - other) >= gap for other in chosen):
            chosen.append(time)
    return chosen[:MOST_PROPOSALS]
