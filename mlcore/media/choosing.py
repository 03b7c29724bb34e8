"""Choosing the frames of a film that are worth tracing.

The film is cut into stretches of equal length, which spreads the choice over time. Each stretch offers its sharpest
well-exposed frame, unless that repeats one already chosen.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from math import sqrt
from typing import Literal

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mlcore.masks import Picture
from mlcore.media.base import Media, Times, shrunk, spread
from mlcore.media.blanking import Blanking

Reason = Literal["dark", "bright", "blurred", "duplicate", "neighbour"]
REASONS: dict[Reason, str] = {
    "dark": "Too dark",
    "bright": "Washed out",
    "blurred": "Blurred or featureless",
    "duplicate": "Nearly the same as a chosen frame",
    "neighbour": "Another frame was chosen close by",
}

_SCORING_SIDE = 256
_LIKENESS_SIDE = 24
_LOOKS_PER_STRETCH = 8
_LEAST_KEY_LOOKS = 3
_LEAST_FRAMES_TO_LOOK_AMONG = 32
_DARK, _BRIGHT = 25, 245
_MOST_DARK_SHARE, _MOST_BRIGHT_SHARE = 0.85, 0.4
_LEAST_SHARPNESS = 0.005
_LEAST_SHARE_OF_USUAL_SHARPNESS = 0.55
_MOST_LIKENESS = 0.93


@dataclass(frozen=True)
class Score:
    sharpness: float
    """Fine detail as a share of brightness."""
    fault: Reason | None
    likeness: NDArray[np.float32]
    """Unit vectors of the view, nudged each way; the middle one is not nudged. Their products are correlations."""


@dataclass(frozen=True)
class Stretch:
    chosen: tuple[int, Picture] | None
    passed_over: list[tuple[int, Reason]]


class Scorer:
    """Scores the inside of the field only, so that its rim and burned-in text never count as detail."""

    def __init__(self, blanking: Blanking, width: int, height: int) -> None:
        left, top, right, bottom = blanking.crop(width, height)
        # Skipping rows and columns first makes shrinking cheap, and leaves enough to average.
        stride = max(1, max(right - left, bottom - top) // (2 * _SCORING_SIDE))
        self._view = np.s_[top:bottom:stride, left:right:stride]
        kept = shrunk(blanking.mask(width, height)[self._view].astype(np.uint8) * 255, _SCORING_SIDE)
        inner = cv2.erode(kept, np.ones((13, 13), np.uint8)) == 255
        self._inside = inner if inner.any() else np.ones_like(inner)

    def __call__(self, picture: Picture) -> Score:
        grey = shrunk(np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)[self._view], _SCORING_SIDE)
        levels, values = grey[self._inside], grey.astype(np.float32)
        # The band between two blurs holds texture, without the sensor's noise or the lamp's fall-off.
        detail = np.abs(cv2.GaussianBlur(values, (0, 0), 0.7) - cv2.GaussianBlur(values, (0, 0), 1.5))[self._inside]
        # Glints and text stay crisp in a smeared frame, so the strongest tenth does not count.
        count = max(1, len(detail) * 9 // 10)
        sharpness = float(np.partition(detail, count - 1)[:count].mean() / (levels.mean() + _DARK))
        fault: Reason | None = None
        if np.mean(levels < _DARK) > _MOST_DARK_SHARE:
            fault = "dark"
        elif np.mean(levels > _BRIGHT) > _MOST_BRIGHT_SHARE:
            fault = "bright"
        values[~self._inside] = levels.mean()
        coarse = cv2.resize(values, (_LIKENESS_SIDE + 2,) * 2, interpolation=cv2.INTER_AREA)
        # Every view through one scope shares its lighting, which would make them all alike.
        unlit = np.asarray(cv2.GaussianBlur(coarse, (0, 0), 0.7) - cv2.GaussianBlur(coarse, (0, 0), 3), np.float32)
        nudged = sliding_window_view(unlit, (_LIKENESS_SIDE,) * 2).reshape(9, -1)
        return Score(sharpness, fault, nudged / (np.linalg.norm(nudged, axis=1, keepdims=True) + 1e-6))


class Chooser:
    """Decides stretch by stretch, so that memory holds one picture and not the film."""

    def __init__(self, scorer: Scorer, usual_sharpness: float) -> None:
        self._scorer = scorer
        # A soft scope's best frames are still worth tracing, so the bar is set by the recording itself.
        self._least_sharpness = min(_LEAST_SHARPNESS, _LEAST_SHARE_OF_USUAL_SHARPNESS * usual_sharpness)
        self._seen = np.empty((0, _LIKENESS_SIDE**2), np.float32)

    def decide(self, looks: Iterator[tuple[int, Picture]], not_before: int) -> Stretch:
        passed_over: list[tuple[int, Reason]] = []
        best: tuple[int, Picture, Score] | None = None
        for time, picture in looks:
            score = self._scorer(picture)
            reason = self._fault(score)
            if reason:
                passed_over.append((time, reason))
            elif time < not_before or (best and best[2].sharpness >= score.sharpness):
                passed_over.append((time, "neighbour"))
            else:
                passed_over += [(best[0], "neighbour")] if best else []
                best = time, picture, score
        if best:
            self._seen = np.vstack([self._seen, best[2].likeness[4]])
        return Stretch(best and best[:2], sorted(passed_over))

    def _fault(self, score: Score) -> Reason | None:
        if score.fault:
            return score.fault
        if score.sharpness <= self._least_sharpness:
            return "blurred"
        return "duplicate" if (self._seen @ score.likeness.T > _MOST_LIKENESS).any() else None


def stretch_ms(duration_ms: int) -> int:
    """Longer films get more frames, but not in proportion: about 45 from 3 minutes and 200 from an hour."""
    return max(500, round(300 * sqrt(duration_ms / 1000)))


def stretches(media: Media, looked_at: Iterator[tuple[int, Picture]], chooser: Chooser) -> Iterator[Stretch]:
    length = stretch_ms(int(media.times[-1]))
    not_before = 0
    for _, group in groupby(looked_at, key=lambda look: look[0] // length):
        stretch = chooser.decide(group, not_before)
        if stretch.chosen:
            not_before = stretch.chosen[0] + length // 3
        yield stretch


def looks(media: Media) -> Times:
    """The frames to compare. Each costs the decoding of all since its key frame, so the nearest to a key are taken."""
    length = stretch_ms(int(media.times[-1]))
    times, keys = media.times, np.searchsorted(media.times, media.cheap_times)
    places = np.arange(len(times))
    groups = np.searchsorted(keys, places, side="right") - 1
    costs = places - keys[groups]
    parts = np.split(places, np.searchsorted(times, np.arange(length, times[-1] + 1, length)))
    furthest = np.zeros(len(keys), np.int64)
    for part in parts:
        # Key frames are also the least compressed, so a few of them will do.
        if np.count_nonzero(costs[part] == 0) < _LEAST_KEY_LOOKS:
            nearest = part[np.argsort(costs[part])[:_LEAST_FRAMES_TO_LOOK_AMONG]]
            np.maximum.at(furthest, groups[nearest], costs[nearest])
    decoded = costs <= furthest[groups]
    return np.concatenate([spread(times[part[decoded[part]]], _LOOKS_PER_STRETCH) for part in parts])
