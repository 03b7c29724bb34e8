"""Analysing a video in three stages: look for stones, count the votes, draw the overlay."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlcore import masks
from mlcore.examples import LoadedShot, Sighting
from mlcore.media.ahead import ahead
from mlcore.media.base import Media, Times, place_on_show
from mlcore.media.blanking import Blanking
from mlcore.media.overlay import Overlay
from mlcore.media.playback import write_playback
from mlcore.recipes import Classifier, Segmenter
from mlcore.selection.looking import is_spoilt

LOOK_EVERY_MS = 500
MOST_LOOKS = 2400
"""A video of over 20 minutes is looked at less often."""
MOST_VOTES = 60

GoOn = Callable[[int, int], bool]
"""Called with the work done and its total. A stage that can be continued stops at False."""
Vote = dict[str, Any]
"""`time_ms`, and the calls `alone` and `so_far`."""


class Look(NamedTuple):
    time_ms: int
    masks: Mapping[str, str]
    """Counts by label id, for the labels that were found."""
    stone_share: float
    """Of the scope's field."""


def look_times(times: Times) -> Times:
    step = max(LOOK_EVERY_MS, int(times[-1]) // MOST_LOOKS + 1)
    return times[np.unique(place_on_show(times, np.arange(0, times[-1] + 1, step)))]


class Analyser(NamedTuple):
    width: int
    height: int
    blanking: Blanking
    stone_labels: Collection[str]
    go_on: GoOn

    def look(self, original: Media, segmenter: Segmenter, encoder: str, start: int = 0) -> list[Look]:
        """From the look of that number on."""
        due, field, looks = look_times(original.times), int(self.blanking.mask(self.width, self.height).sum()), []
        judged = ((time, shot, is_spoilt(shot)) for time, shot in self._shots(original, due[start:], encoder))
        with ahead(judged) as shots:
            for time, shot, shows_nothing in shots:
                # A segmenter may take a blank picture for one great stone, which as the largest view would then vote.
                outlined = {} if shows_nothing else segmenter.predict(shot).masks
                found = {str(label): counts for label, counts in outlined.items() if self._area(counts)}
                looks.append(Look(time, found, min(1, self._area(self._stone(found)) / field)))
                if not self.go_on(start + len(looks), len(due)):
                    break
        return looks

    def vote(self, original: Media, classifier: Classifier, encoder: str, looks: Sequence[Look]) -> list[Vote]:
        """On the largest view from each of at most MOST_VOTES runs of looks at a stone."""
        if not (seen := [look for look in looks if look.stone_share]):
            return []
        runs, votes = np.array_split(np.arange(len(seen)), min(MOST_VOTES, len(seen))), list[Vote]()
        voters = [max((seen[place] for place in run), key=lambda look: look.stone_share) for run in runs]
        with ahead(self._shots(original, [look.time_ms for look in voters], encoder)) as shots:
            sightings = (Sighting(shot, self._stone(look.masks)) for look, (_, shot) in zip(voters, shots, strict=True))
            for look, (alone, so_far) in zip(voters, classifier.follow(sightings), strict=True):
                votes.append({"time_ms": look.time_ms, "alone": asdict(alone), "so_far": asdict(so_far)})
                self.go_on(len(votes), len(voters))
        return votes

    def draw(
        self,
        film: Media,
        looks: Iterable[Look],
        votes: Iterable[Vote],
        colours: Mapping[str, str],
        path: Path,
        start: int = 0,
        *,
        is_playback: bool,
    ) -> int:
        """As `write_playback`. The playback copy is small and blanked already, so it is far less work to draw on."""
        outlines = {
            look.time_ms: [(colours[label], counts) for label, counts in look.masks.items() if label in colours]
            for look in looks
        }
        overlay = Overlay(outlines, [(vote["time_ms"], _caption(vote)) for vote in votes], self.width, self.height)

        def go_on(done: int) -> bool:
            # A part ends only where the next can start from fresh masks.
            return self.go_on(done, len(film.times)) or done == len(film.times) or int(film.times[done]) not in outlines

        return write_playback(film, Blanking() if is_playback else self.blanking, path, start, go_on, overlay.paint)

    def _shots(self, original: Media, times: Iterable[int], encoder: str) -> Iterator[tuple[int, LoadedShot]]:
        crop = self.blanking.crop(self.width, self.height)
        for time, picture in original.pictures(times):
            yield time, LoadedShot(self.blanking.apply(picture), crop, encoder)

    def _stone(self, found: Mapping[str, str]) -> str:
        stones = [counts for label, counts in found.items() if label in self.stone_labels]
        return masks.union(stones, self.height, self.width)

    def _area(self, counts: str) -> int:
        return masks.area(counts, self.height, self.width)


def _caption(vote: Vote) -> str:
    call = vote["so_far"]
    return f"So far: {call['likeliest']} {call['confidence']:.0%}" if call["is_sure"] else "So far: not sure"
