"""Stock segment-anything ViT-B, clicked as its own demonstration does it."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from segment_anything import SamPredictor

from mlcore.masks import Mask, Picture
from mlcore.sam import encoder, networks, variants
from mlcore.sam.mending import Point

_VARIANT = "sam-vit-b"


class StockSam:
    """An `Answer` for one picture. The first click takes the best of three masks; later ones feed the logits back."""

    def __init__(self, picture: Picture, *, in_torch: bool) -> None:
        """Unless `in_torch`, the encoder runs as it does in a study that chose ViT-B, in a seventh of the time."""
        self._logits, stock = None, predictor()
        if in_torch:
            stock.set_image(picture)
            return
        height, width = stock.original_size = picture.shape[:2]
        stock.input_size = stock.transform.get_preprocess_shape(height, width, stock.transform.target_length)
        embedding = encoder.load(_VARIANT).embed(picture, (0, 0, width, height))
        stock.features, stock.is_image_set = torch.from_numpy(embedding.coarse).float()[None], True

    def __call__(self, points: Sequence[Point], _: Mask | None) -> Mask:
        given, is_first = np.array(points).astype(int), len(points) == 1
        found, scores, logits = predictor().predict(
            given[:, :2], given[:, 2], mask_input=None if is_first else self._logits, multimask_output=is_first
        )
        self._logits = logits[scores.argmax()][None]
        return found[scores.argmax()]


@lru_cache
def predictor() -> SamPredictor:
    return SamPredictor(networks.original_sam(variants.variant(_VARIANT)))
