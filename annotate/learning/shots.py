"""Stored frames and stored models, as mlcore takes them."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from annotate.cases.models import Frame
from annotate.learning.models import FrameVector, ModelVersion
from annotate.sam import embeddings
from mlcore import recipes
from mlcore.examples import Vector
from mlcore.masks import Box, Picture
from mlcore.media.film import Grey, grey_of
from mlcore.sam import variants
from mlcore.sam.embedding import Embedding


class StoredShot:
    """A frame as a model of the named encoder sees it."""

    def __init__(self, frame: Frame, encoder_name: str) -> None:
        self.frame, self.width, self.height = frame, frame.width, frame.height
        self.crop: Box = tuple(frame.crop)
        self.variant = variants.variant(encoder_name)

    def pixels(self) -> Picture:
        return self.frame.pixels()

    def grey(self) -> Grey:
        film = self.frame.film()
        return film.grey() if film else grey_of(self.pixels())

    def embedding(self) -> Embedding:
        return embeddings.embedding_of(self.frame, self.variant.name)

    def remembered(self, key: str, compute: Callable[[], Vector]) -> Vector:
        kept = FrameVector.objects.filter(frame=self.frame, key=key, pixel_hash=self.frame.pixel_hash).first()
        if kept:
            return np.frombuffer(kept.values, np.float32)
        vector = compute()
        row = FrameVector(frame=self.frame, key=key, pixel_hash=self.frame.pixel_hash, values=vector.tobytes())
        FrameVector.objects.bulk_create(
            [row], update_conflicts=True, unique_fields=["frame", "key"], update_fields=["pixel_hash", "values"]
        )
        return vector


class PassingShot(StoredShot):
    """For predicted masks. Each segmenter draws new ones, so their stored features would only pile up."""

    def remembered(self, key: str, compute: Callable[[], Vector]) -> Vector:
        return compute()


@lru_cache(maxsize=4)
def loaded(version: ModelVersion) -> Any:
    """The `Segmenter` or `Classifier` that the row describes."""
    with version.weights.open("rb") as file:
        return recipes.recipe(version.recipe).trainer.load(file.read(), version.settings)
