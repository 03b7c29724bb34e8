"""What a strategy chooses from, and how a large study is cut down to it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Pool:
    """One row for each frame."""

    patients: NDArray[np.int64]
    vectors: NDArray[np.float32]
    """(frames, features): the embeddings' pooled vectors."""
    uncertainty: NDArray[np.float32]
    """From 0 (sure) to 1."""
    taken: NDArray[np.bool_]
    """Frames already traced or queued. They are never picked, and make their look-alikes worth less."""


class Pick(NamedTuple):
    row: int
    reason: str


def directions(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Unit vectors, whose dot products are cosine similarities."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def turns(patients: NDArray[np.int64], order: NDArray[np.intp]) -> NDArray[np.intp]:
    """The rows in `order`, rearranged so that every patient has a frame before any has another."""
    grouped = np.argsort(patients[order], kind="stable")
    owners = patients[order][grouped]
    turn = np.empty(len(order), np.intp)
    turn[grouped] = np.arange(len(order)) - np.searchsorted(owners, owners)
    return order[np.argsort(turn, kind="stable")]


def shortlist(vectors: NDArray[np.float32], seen: NDArray[np.float32], count: int) -> list[int]:
    """Rows of `vectors`, each the least like the `seen` vectors and the rows before it."""
    units = directions(vectors)
    likeness = (units @ directions(seen).T).max(1, initial=-1)
    rows = []
    for _ in range(min(count, len(units))):
        row = int(likeness.argmin())
        rows.append(row)
        likeness = np.maximum(likeness, units @ units[row])
        likeness[row] = np.inf
    return rows
