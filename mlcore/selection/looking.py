"""What the models and the picture itself say of one frame, as strategies take it."""

import math
from collections.abc import Mapping

from scipy.stats import entropy

from mlcore import masks
from mlcore.examples import Call, Shot
from mlcore.media.blanking import Blanking
from mlcore.media.choosing import Scorer
from mlcore.segmentation.uncertainty import Survey
from mlcore.selection.pool import Look

_SUSPECTED = 0.3
"""A label that is not drawn, but doubted this much, may well be there."""
_FEATURELESS = 0.001
"""Far below what intake asks of a video, which has sharper frames to offer instead."""


def look(shot: Shot, survey: Survey, names: Mapping[int, str], call: Call | None = None) -> Look:
    found = survey.outline
    chances = list(call.chances.values()) if call else []
    return Look(
        doubt=max(found.doubts.values()),
        entropy=survey.entropy,
        disagreement=survey.disagreement,
        composition=float(entropy(chances)) / math.log(len(chances)) if len(chances) > 1 else 0,
        labels=[
            names[label]
            for label, counts in found.masks.items()
            if found.doubts[label] >= _SUSPECTED or masks.area(counts, shot.height, shot.width)
        ],
        is_spoilt=is_spoilt(shot),
    )


def is_spoilt(shot: Shot) -> bool:
    """Stills and frames that were added by hand have not passed intake's checks."""
    left, top, right, bottom = shot.crop
    score = Scorer(Blanking(), right - left, bottom - top)(shot.pixels()[top:bottom, left:right])
    return bool(score.fault) or score.sharpness < _FEATURELESS
