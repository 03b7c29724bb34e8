"""The rules that keep a round worth a tracer's time, whatever ranks its frames."""

import math

import numpy as np
from numpy.typing import NDArray

from mlcore.selection.pool import Pick, Pool, Rows, directions, turns

_NEAR_DUPLICATE = 0.995
"""Two frames of one patient whose pooled vectors have this cosine show the same thing."""
_MOST_OF_AN_EVEN_SHARE = 1.5


class Picking:
    """A round in the making. It takes no spoilt frame and no near-duplicate, and caps each patient."""

    def __init__(self, pool: Pool, count: int, seed: int) -> None:
        self.pool, self.count = pool, count
        self.picks: list[Pick] = []
        self.rows = pool.shuffled(seed)
        """What `allowed` and `add` index."""
        self._patients, self._units = pool.patients[self.rows], directions(pool.vectors[self.rows])
        self._is_open = ~pool.column("is_spoilt")[self.rows].astype(bool)
        self._close_look_alikes(np.flatnonzero(pool.taken))
        self._given = np.zeros(len(self.rows), int)
        self._cap = math.ceil(_MOST_OF_AN_EVEN_SHARE * count / max(1, len(set(self._patients[self._is_open]))))

    def is_over(self) -> bool:
        return len(self.picks) >= self.count or not self._is_open.any()

    def allowed(self) -> NDArray[np.bool_]:
        """The cap gives way only when no patient under it has a frame left."""
        return self._is_open & (self._given < max(self._cap, self._given[self._is_open].min() + 1))

    def add(self, place: int, reason: str) -> None:
        self.picks.append(Pick(int(self.rows[place]), reason))
        self._is_open[place] = False
        self._close_look_alikes(self.rows[[place]])
        self._given += self._patients == self._patients[place]

    def in_turns(self) -> list[Pick]:
        """The picks, with every patient's first before any second, since a round is often cut short."""
        patients = self.pool.patients[[pick.row for pick in self.picks]]
        return [self.picks[place] for place in turns(patients, np.arange(len(patients)))]

    def _close_look_alikes(self, rows: Rows) -> None:
        is_alike = self._units @ directions(self.pool.vectors[rows]).T >= _NEAR_DUPLICATE
        self._is_open &= ~(is_alike & (self._patients[:, None] == self.pool.patients[rows])).any(1)


class Coverage:
    """How well the taken and picked frames stand for each of `rows`."""

    def __init__(self, pool: Pool, rows: Rows) -> None:
        places = pool.places[rows]
        self._likeness = (places @ places.T).clip(0)
        self._best = (places @ pool.places[pool.taken].T).max(1, initial=0)

    def gains(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """What each frame would add, summed over the frames that it would stand for."""
        return (self._likeness - self._best).clip(0) @ weights

    def add(self, place: int) -> int:
        """Returns the number of other frames that this one now stands for best."""
        is_nearer = self._likeness[place] > self._best
        self._best = np.maximum(self._best, self._likeness[place])
        return int(is_nearer.sum() - is_nearer[place])
