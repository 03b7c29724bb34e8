"""What models learn from, and what they answer."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypedDict

import numpy as np
from numpy.typing import NDArray

from mlcore.masks import Box, Picture
from mlcore.media.film import Film, Grey, grey_of
from mlcore.sam import encoder, variants
from mlcore.sam.embedding import Embedding

Vector = NDArray[np.float32]
STONE, BONES = "stone", ("spine", "pelvis")


class Shot(Hashable, Protocol):
    """One frame, whose pixels and features are fetched only when a model asks, so that many can be held at once."""

    width: int
    height: int
    crop: Box
    variant: variants.Variant

    def pixels(self) -> Picture: ...

    def grey(self) -> Grey:
        """A radiograph at its full depth."""

    def embedding(self) -> Embedding: ...

    def remembered(self, key: str, compute: Callable[[], Vector]) -> Vector:
        """The vector kept under `key` for these pixels, computed if there is none."""


class LoadedShot:
    """A shot of a picture in memory."""

    def __init__(
        self,
        picture: Picture,
        crop: Box | None = None,
        variant: str = variants.DEFAULT,
        film: Film | None = None,
    ) -> None:
        self.height, self.width = picture.shape[:2]
        self.crop = crop or (0, 0, self.width, self.height)
        self.variant = variants.variant(variant)
        self._picture, self._film = picture, film
        self._embedding: Embedding | None = None
        self._vectors: dict[str, Vector] = {}

    def pixels(self) -> Picture:
        return self._picture

    def grey(self) -> Grey:
        return self._film.grey() if self._film else grey_of(self._picture)

    def embedding(self) -> Embedding:
        if self._embedding is None:
            self._embedding = encoder.load(self.variant.name).embed(self._picture, self.crop)
        return self._embedding

    def remembered(self, key: str, compute: Callable[[], Vector]) -> Vector:
        if key not in self._vectors:
            self._vectors[key] = compute()
        return self._vectors[key]


@dataclass(frozen=True)
class TracedFrame:
    shot: Shot
    masks: Mapping[int, str]
    """Counts for each label that was fully traced, empty masks included. A label that is absent is unknown."""
    patient: int
    shapes: Sequence[tuple[int, str]] = ()
    """Each separate object's label and counts."""
    scope: str = ""
    roles: Mapping[int, str] = field(default_factory=dict)
    """On a radiograph: which of the study's labels are `STONE`, or one of `BONES`."""


@dataclass(frozen=True)
class TracedShape:
    """One object, as a tracer clicks it."""

    shot: Shot
    label: int
    counts: str
    patient: int
    start: str = ""
    """The counts of the pre-fill that the tracer mends, if there is one."""


class Sighting(NamedTuple):
    """A frame, and the counts of one stone's mask on it."""

    shot: Shot
    counts: str
    view: str = ""
    """Surface or section, if known."""


@dataclass(frozen=True)
class KnownStone:
    """A specimen with its class from the lab."""

    sightings: Sequence[Sighting]
    composition: str
    patient: int
    scope: str = ""


class Candidate(TypedDict):
    """A place on a radiograph that may be a stone."""

    box: Box
    confidence: float


@dataclass(frozen=True)
class Outline:
    """A segmenter's answer for one frame."""

    masks: Mapping[int, str]
    """Counts for each label that the model knows."""
    doubts: Mapping[int, float]
    """For each label, the Dice that the model expects to lose: from 0 (sure) to 1."""
    candidates: Sequence[Candidate] = ()
    """The strongest first, with those that are too faint for the masks."""


@dataclass(frozen=True)
class Call:
    """A classifier's answer for one stone."""

    likeliest: str
    confidence: float
    is_sure: bool
    chances: Mapping[str, float] = field(default_factory=dict)
    """For each class that the model knows. They sum to 1."""


def variety(patients: Iterable[int], labels: int) -> int:
    """How many unrelated examples would teach as much as these, given each one's patient.

    One patient's frames are alike, and a model that trains for longer only learns them by heart. Each label adds work.
    """
    return sum(min(count, round(math.sqrt(count * labels))) for count in Counter(patients).values())
