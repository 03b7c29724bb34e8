"""Which frame a sheet belongs on: one of its own batch or, failing that, one that the study already has."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import PurePosixPath

from annotate.cases.models import Frame
from annotate.studies.models import Study
from mlcore.errors import Refusal
from mlcore.formats.matching import Pictures
from mlcore.formats.sheets import Sheet
from mlcore.formats.tree import PICTURE_SUFFIXES

_ROBOFLOW_COPY = re.compile(r"([^/]+)\.rf\.[0-9a-zA-Z]{8,}\.\w+$")


class FrameFinder:
    def __init__(self, study: Study, frames: Mapping[str, Sequence[Frame]], others: Iterable[str]) -> None:
        """`others` includes the pictures that failed, so that their sheets do not land on a namesake."""
        self._study, self._frames = study, frames
        self._in_batch = Pictures({*frames, *(name for name in others if not name.lower().endswith(".img"))})
        self._frames_of = lru_cache(maxsize=1)(_frames_of)
        self._originals: dict[str, int] = {}

    def find(self, sheet: Sheet, source: str) -> tuple[Frame, int]:
        """The frame, and how closely its name matched."""
        if (match := self._in_batch.match(sheet, source)).names:
            _check_alone(match.names)
            if not (frames := self._frames.get(match.names[0])):
                raise Refusal(f"Its picture, {match.names[0]}, was not imported.")
        elif (match := self._in_study.match(sheet, source)).names:
            _check_alone([name for name in match.names for _ in self._recordings[name]])
            frames = self._frames_of(self._recordings[match.names[0]][0])
        else:
            raise Refusal("No picture in this import or in the study has its name.")
        position, count = sheet.slice or (0, 1)
        # A picture that was exported from a video comes back as that video's frame.
        is_picture = PurePosixPath(match.names[0]).suffix.lower() in PICTURE_SUFFIXES
        if len(frames) != count or (frames[position].recording.moving and not is_picture):
            raise Refusal(
                f"It describes {count} picture(s), but {match.names[0]} is a video or a stack of another size."
            )
        frame = frames[position]
        copy = _ROBOFLOW_COPY.search(match.names[0])
        if copy and self._originals.setdefault(copy[1], frame.patient_id) != frame.patient_id:
            raise Refusal("It is an augmented copy of another patient's picture, and could leak across splits.")
        return frame, match.closeness

    @cached_property
    def _recordings(self) -> dict[str, list[int]]:
        recordings = defaultdict(list)
        for name, pk in self._study.recordings.values_list("source_name", "pk").iterator():
            recordings[name].append(pk)
        return recordings

    @cached_property
    def _in_study(self) -> Pictures:
        return Pictures(self._recordings)


def _frames_of(recording: int) -> Sequence[Frame]:
    frames = Frame.objects.filter(recording=recording).select_related("recording").order_by("time_ms")
    return list(frames.only("width", "height", "patient", "recording__moving", "recording__tags"))


def _check_alone(names: list[str]) -> None:
    if len(names) > 1:
        raise Refusal(f"Its picture could be {names[0]} or {names[1]}. Import it together with the right one.")
