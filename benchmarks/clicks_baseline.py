"""Stock segment-anything ViT-B, clicked as its own demonstration does it."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from segment_anything import SamPredictor

from mlcore.masks import Mask, Picture
from mlcore.sam import networks, variants
from mlcore.sam.mending import Point


class StockSam:
    """An `Answer` for one picture. The first click takes the best of three masks; later ones feed the logits back."""

    def __init__(self, picture: Picture) -> None:
        self._logits = None
        predictor().set_image(picture)

    def __call__(self, points: Sequence[Point], _: Mask | None) -> Mask:
        given, is_first = np.array(points).astype(int), len(points) == 1
        found, scores, logits = predictor().predict(
            given[:, :2], given[:, 2], mask_input=None if is_first else self._logits, multimask_output=is_first
        )
        self._logits = logits[scores.argmax()][None]
        return found[scores.argmax()]


@lru_cache
def predictor() -> SamPredictor:
    return SamPredictor(networks.original_sam(variants.variant("sam-vit-b")))
