"""What every composition recipe shares: which stones it learns from, and how sightings become one call."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.examples import Call, KnownStone, Shot, Sighting, Vector
from mlcore.masks import Mask, Picture

FEWEST_PATIENTS = 2
"""For a class to be learnt: with one patient, the model would learn that patient."""
MIXED = "mixed"

Numbers = NDArray[np.floating]
Indices = NDArray[np.int64]
Tensors = dict[str, NDArray]
_held: WeakKeyDictionary[Shot, dict[tuple[str, str], Vector]] = WeakKeyDictionary()


class Tally:
    """A running mean of rows of class scores, and how many rows each class has won."""

    def __init__(self, classes: int) -> None:
        self._sum, self.votes, self.count = np.zeros(classes), np.zeros(classes), 0

    def add(self, rows: Numbers) -> None:
        self._sum += rows.sum(0)
        self.votes += np.bincount(rows.argmax(1), minlength=len(self.votes))
        self.count += len(rows)

    def mean(self) -> Numbers:
        return self._sum / self.count


class StoneClassifier(ABC):
    """A recipe says what one sighting shows. The mean over a specimen's sightings gives its chances."""

    saliency_method: str

    def __init__(self, tensors: Tensors, settings: dict[str, Any]) -> None:
        self.tensors, self.settings = tensors, settings
        self.classes: list[str] = settings["classes"]

    @classmethod
    def load(cls, data: bytes, settings: dict[str, Any]) -> Self:
        return cls(safetensors.numpy.load(data), settings)

    def dump(self) -> bytes:
        return safetensors.numpy.save({name: np.ascontiguousarray(values) for name, values in self.tensors.items()})

    def predict(self, sightings: Iterable[Sighting]) -> Call:
        call = self._call(Tally(len(self.classes)))
        for _, call in self.follow(sightings):  # noqa: B007
            pass
        return call

    def follow(self, sightings: Iterable[Sighting]) -> Iterator[tuple[Call, Call]]:
        """A model of one view ignores the other view, unless it has seen nothing else: then it is not sure."""
        suited, others = Tally(len(self.classes)), Tally(len(self.classes))
        for sighting, scores in self._scored(sightings):
            is_suited = self.settings["view"] in (MIXED, sighting.view) or not sighting.view
            alone = Tally(len(self.classes))
            alone.add(scores)
            (suited if is_suited else others).add(scores)
            yield self._call(alone, is_suited), self._call(suited) if suited.count else self._call(others, False)

    def saliency(self, sighting: Sighting, name: str) -> Vector:
        if name not in self.classes:
            raise Refusal(f"This model has not learnt {name}.")
        shot = sighting.shot
        heat = self._heat(sighting, self.classes.index(name)).clip(0)
        heat *= masks.decode(sighting.counts, shot.height, shot.width)
        return (heat / (heat.max() or 1)).astype(np.float32)

    def descriptor(self, sighting: Sighting) -> Vector:
        vector = self._describe(sighting)
        return (vector / (np.linalg.norm(vector) or 1)).astype(np.float32)

    @abstractmethod
    def _scored(self, sightings: Iterable[Sighting]) -> Iterator[tuple[Sighting, Numbers]]:
        """Each sighting with its scores, (rows, classes). One that shows nothing usable has no rows."""

    @abstractmethod
    def _heat(self, sighting: Sighting, place: int) -> Numbers:
        """Evidence for the class at `place`, (height, width), on any scale."""

    @abstractmethod
    def _describe(self, sighting: Sighting) -> Numbers: ...

    def _chances(self, tally: Tally) -> Numbers:
        return tally.mean()

    def _choose(self, tally: Tally) -> int:
        return int(tally.mean().argmax())

    def _call(self, tally: Tally, may_be_sure: bool = True) -> Call:
        chances = self._chances(tally) if tally.count else np.full(len(self.classes), 1 / len(self.classes))
        place = self._choose(tally) if tally.count else 0
        confidence = float(chances[place])
        is_sure = may_be_sure and tally.count > 0 and confidence >= self.settings["sure_from"]
        return Call(self.classes[place], confidence, is_sure, dict(zip(self.classes, chances.tolist(), strict=True)))


@dataclass(frozen=True)
class Cohort:
    """The stones that a recipe can learn from."""

    stones: list[KnownStone]
    classes: list[str]
    left_out: dict[str, int]

    @classmethod
    def of(cls, examples: Sequence[KnownStone], view: str, is_usable: Callable[[Sighting], bool] | None = None) -> Self:
        """Keeps the view's sightings, and the classes that then have enough patients."""
        seen = []
        for stone in examples:
            if kept := list(filter(is_usable, (each for each in stone.sightings if view in (MIXED, each.view)))):
                seen.append(replace(stone, sightings=kept))
        found = Counter(name for name, _ in {(stone.composition, stone.patient) for stone in seen})
        patients = {name: found[name] for name in sorted({stone.composition for stone in examples})}
        classes = [name for name, count in patients.items() if count >= FEWEST_PATIENTS]
        if len(classes) < 2:
            wanted = "approved stones" if view == MIXED else f"approved stones marked as {view}"
            wanted += " that hold a patch" if is_usable else ""
            # Unnamed, since reviewers who have yet to make their call read this.
            so_far = ", ".join(map(str, sorted(patients.values(), reverse=True))) or "none"
            raise Refusal(
                f"Composition needs two classes, each with {wanted} and a lab result from {FEWEST_PATIENTS} "
                f"training patients. Patients in each class so far: {so_far}."
            )
        left_out = {name: count for name, count in patients.items() if name not in classes}
        return cls([stone for stone in seen if stone.composition in classes], classes, left_out)

    @property
    def truths(self) -> Indices:
        return np.array([self.classes.index(stone.composition) for stone in self.stones])

    @property
    def patients(self) -> Indices:
        return np.array([stone.patient for stone in self.stones])

    @property
    def summary(self) -> dict[str, Any]:
        """For the model's settings."""
        return {"classes": self.classes, "left_out": self.left_out}

    def only(self, kept: NDArray[np.bool_]) -> Self:
        return replace(self, stones=[stone for stone, is_kept in zip(self.stones, kept, strict=True) if is_kept])

    def folds(self, count: int, seed: int) -> list[NDArray[np.bool_]]:
        """Which stones each fold holds out. A fold that would take the whole of a class is dropped."""
        dealt, truths = deal(self.stones, count, seed), self.truths
        held = [dealt == fold for fold in np.unique(dealt)]
        return [each for each in held if len(set(truths[~each])) == len(self.classes)]


def deal(stones: Sequence[KnownStone], count: int, seed: int) -> Indices:
    """Each stone's fold. Whole patients are dealt out class by class, so every fold gets its share of each."""
    shuffled = [stones[index] for index in np.random.default_rng(seed).permutation(len(stones))]
    patients = dict.fromkeys(stone.patient for stone in sorted(shuffled, key=lambda stone: stone.composition))
    folds = {patient: turn % count for turn, patient in enumerate(patients)}
    return np.array([folds[stone.patient] for stone in stones])


def cut_out(sighting: Sighting) -> tuple[Picture, Mask, tuple[slice, slice]]:
    """The stone's box with all that is not stone made black, its mask, and the box's place in the frame."""
    shot = sighting.shot
    left, top, right, bottom = masks.bounds(sighting.counts, shot.height, shot.width)
    place = np.s_[top:bottom, left:right]
    mask = np.ascontiguousarray(masks.decode(sighting.counts, shot.height, shot.width)[place])
    return shot.pixels()[place] * mask[..., None], mask, place


def remembered(sighting: Sighting, name: str, compute: Callable[[], NDArray]) -> Vector:
    """`stored`, and held in memory while the shot lives, since a search asks again for every fit."""
    held = _held.setdefault(sighting.shot, {})
    if (name, sighting.counts) not in held:
        held[name, sighting.counts] = stored(sighting, name, compute)
    return held[name, sighting.counts]


def stored(sighting: Sighting, name: str, compute: Callable[[], NDArray]) -> Vector:
    """What `compute` gives for this mask on these pixels, flattened. Change `name` whenever its meaning changes."""
    key = f"{name}:{hashlib.sha256(sighting.counts.encode()).hexdigest()[:32]}"
    return sighting.shot.remembered(key, lambda: compute().astype(np.float32).ravel())
