"""What a strategy chooses from, and how a large study is cut down to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_SCORED = 200
"""How many frames a model looks at for one round."""

Vectors = NDArray[np.float32]
Rows = NDArray[np.intp]


class Look(NamedTuple):
    """What is known of one frame. Each figure runs from 0 (sure, or not measured) to 1."""

    doubt: float = 0
    """The Dice that the segmenter expects to lose."""
    entropy: float = 0
    disagreement: float = 0
    composition: float = 0
    """How evenly the classifier's chances are spread, for the stone that the segmenter found."""
    labels: Sequence[str] = ()
    """Those traced on a taken frame; on any other, those that the segmenter finds or suspects."""
    is_spoilt: bool = False
    """Too dark, bright or blurred to trace."""


class Pick(NamedTuple):
    row: int
    reason: str


@dataclass(frozen=True)
class Pool:
    """One row for each frame."""

    patients: NDArray[np.int64]
    vectors: Vectors
    """(frames, features): the embeddings' pooled vectors."""
    taken: NDArray[np.bool_]
    """Frames already traced or queued. They are never picked, and make their look-alikes worth less."""
    looks: Sequence[Look]

    @cached_property
    def free(self) -> Rows:
        return np.flatnonzero(~self.taken)

    @cached_property
    def places(self) -> Vectors:
        """Unit vectors about the pool's centre, since all views through an endoscope point nearly the same way."""
        return directions(self.vectors - self.vectors.sum(0) / max(1, len(self.vectors)))

    def column(self, name: str) -> NDArray[np.float64]:
        return np.array([getattr(look, name) for look in self.looks], float)

    def shuffled(self, seed: int) -> Rows:
        """The free rows in a random order. Taking the first of equals from it settles ties by the seed."""
        return np.random.default_rng(seed).permutation(self.free)

    def highest(self, name: str, count: int, seed: int, reason: str) -> list[Pick]:
        """The free frames with the highest of one figure, which `reason` may quote."""
        values, rows = self.column(name), self.shuffled(seed)
        best = rows[np.argsort(-values[rows], kind="stable")][:count]
        return [
            Pick(int(row), f"{reason.format(values[row])}, number {place} of {len(rows)} scored")
            for place, row in enumerate(best, 1)
        ]


def directions(vectors: Vectors) -> Vectors:
    """Unit vectors, whose dot products are cosine similarities."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def turns(patients: NDArray[np.int64], order: Rows) -> Rows:
    """The rows in `order`, rearranged so that every patient has a frame before any has another."""
    grouped = np.argsort(patients[order], kind="stable")
    owners = patients[order][grouped]
    turn = np.empty(len(order), np.intp)
    turn[grouped] = np.arange(len(order)) - np.searchsorted(owners, owners)
    return order[np.argsort(turn, kind="stable")]


def farthest(pool: Pool, rows: Rows, count: int) -> list[int]:
    """Among `rows`, each in turn is the least like the taken frames and the rows before it."""
    units = directions(pool.vectors[rows])
    likeness = (units @ directions(pool.vectors[pool.taken]).T).max(1, initial=-1)
    found = []
    for _ in range(min(count, len(rows))):
        best = int(likeness.argmin())
        found.append(int(rows[best]))
        likeness = np.maximum(likeness, units @ units[best])
        likeness[best] = np.inf
    return found


def shortlist(pool: Pool, seed: int, most: int = MOST_SCORED) -> list[int]:
    """The free rows that are worth a model's look.

    Half are the least like what is taken. Chance picks the rest, since odd frames are often merely spoilt.
    """
    rows = turns(pool.patients, pool.shuffled(seed))
    novel = farthest(pool, rows[pool.vectors[rows].any(1)], most // 2) if len(rows) > most else []
    return list(dict.fromkeys(novel + rows.tolist()))[:most]


def vectors_alone(patients: Sequence[int], vectors: Vectors, taken: Sequence[bool]) -> Pool:
    """A pool that no model has looked at."""
    return Pool(np.array(patients, np.int64), vectors, np.array(taken, bool), [Look()] * len(taken))
