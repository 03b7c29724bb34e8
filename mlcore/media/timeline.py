"""When each packet of a video is shown, and where decoding can start.

Containers disagree about time stamps, and give different ones after a seek. So one pass numbers the packets in file
order and settles their times; from then on, a frame is known by the number of its packet.
"""

import io
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import av
import numpy as np
from numpy.typing import NDArray

from mlcore.errors import Refusal
from mlcore.media import limits
from mlcore.media.base import Times, rising

NEVER = -1
_UNSTATED = np.iinfo(np.int64).min
_FALLBACK_RATE = 25
# These store no presentation time for some packets or all, and FFmpeg guesses it well only for older codecs.
_UNSTAMPED_FORMATS = {"avi", "asf", "mpeg"}
_FREELY_ORDERED_CODECS = {"h264", "hevc"}
_LONGEST_GAP_SECONDS = 10
_PACKETS_TO_CHECK = 60


@dataclass(frozen=True)
class Timeline:
    shown_at: NDArray[np.int64]
    """For each packet in file order, its time in milliseconds, or NEVER."""
    keys: NDArray[np.int64]
    """A row for each key packet: its number, the stamp to seek to, its place in the file and its size."""
    gradual: bool = False
    """Whether a key only begins to renew the picture, as in a low-latency encoder's "intra refresh"."""

    @cached_property
    def packets(self) -> NDArray[np.intp]:
        """The numbers of the packets that are shown, in the order shown."""
        return np.argsort(self.shown_at)[np.count_nonzero(self.shown_at == NEVER) :]

    @cached_property
    def times(self) -> Times:
        return self.shown_at[self.packets]

    @classmethod
    def of_times(cls, times: Times) -> Self:
        """For a film whose frames are stored in order and decode alone."""
        return cls(times, np.empty((0, 4), np.int64))

    def key_before(self, packet: int) -> int:
        """The row in `keys` from which `packet` can be decoded."""
        row = max(int(np.searchsorted(self.keys[:, 0], packet, side="right")) - 1, 0)
        # A frame stored after a key but shown before it leans on the group before.
        is_early = self.shown_at[packet] < self.shown_at[self.keys[row, 0]]
        return max(row - int(is_early) - self.gradual, 0)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, steps=np.diff(self.shown_at, prepend=0), keys=self.keys, gradual=self.gradual)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data)) as saved:
            return cls(np.cumsum(saved["steps"]), saved["keys"], bool(saved["gradual"]))


def read_timeline(
    stream: av.VideoStream, packets: Iterable[av.Packet], order_shown: Callable[[int | None], list[int]]
) -> Timeline:
    """`order_shown` decodes so many packets and lists them as they come out. All of them is the slow last resort."""
    assert stream.time_base
    tick_ms = 1000 * float(stream.time_base)
    form = stream.container.format.name
    step = max(1, round(1 / ((stream.guessed_rate or _FALLBACK_RATE) * stream.time_base)))
    longest_gap = round(_LONGEST_GAP_SECONDS / stream.time_base) if clock_may_jump(stream.container) else None
    reordered = stream.codec_context.has_b_frames
    guessed = form in _UNSTAMPED_FORMATS and stream.codec_context.name in _FREELY_ORDERED_CODECS and reordered

    rows = array("q")
    for number, packet in enumerate(packets):
        limits.check_length(frames=number)
        stamps = (_UNSTATED if stamp is None else stamp for stamp in (packet.pts, packet.dts))
        place = NEVER if packet.pos is None else packet.pos
        rows.extend((*stamps, place, packet.size, packet.is_keyframe or not number, packet.is_discard))
    if not rows:
        raise Refusal("The video holds no frames.")
    pts, dts, places, sizes, is_key, is_cut = np.frombuffer(rows, np.int64).reshape(-1, 6).T
    key_numbers = np.flatnonzero(is_key)
    stored = _filled(np.where(dts == _UNSTATED, pts, dts), step)
    keys = np.column_stack([np.arange(len(pts)), np.where(pts == _UNSTATED, stored, pts), places, sizes])[key_numbers]

    if reordered and not guessed and (pts[1:] >= pts[:-1]).all():
        # Either no frame is out of order, or the stamps only count packets, as in DivX or after a copy out of AVI.
        guessed = (start := order_shown(_PACKETS_TO_CHECK)) != sorted(start)
        stored = np.where(pts == _UNSTATED, stored, pts)
    shift = _restarts(stored, step, longest_gap) if longest_gap else np.zeros_like(stored)
    if guessed or (reordered and (pts == _UNSTATED).any()):
        shown = np.array(order_shown(None), np.intp)
        stamped = np.sort((stored + shift)[shown])
    else:
        pts = np.where(pts == _UNSTATED, stored, pts) + shift
        shown = np.flatnonzero(is_cut == 0)
        shown = shown[np.argsort(pts[shown], kind="stable")]
        stamped = pts[shown]
    if not len(shown):
        raise Refusal("The video holds no frames that can be shown.")
    milliseconds = (stamped - stamped[0]) * tick_ms
    limits.check_length(seconds=milliseconds[-1] / 1000)
    shown_at = np.full(len(pts), NEVER)
    shown_at[shown] = rising(np.rint(milliseconds).astype(np.int64))
    return Timeline(shown_at, keys)


def clock_may_jump(container: av.container.Container) -> bool:
    return bool(container.format.flags & av.format.Flags.ts_discont.value)  # type: ignore[operator]


def starting_at(timeline: Timeline, packet: int) -> Timeline:
    """Drop what is shown before `packet`: a recording cut in mid-group begins with frames that cannot be decoded."""
    shown_at = timeline.shown_at - max(timeline.shown_at[packet], 0)
    return Timeline(np.maximum(shown_at, NEVER), timeline.keys)


def _filled(stamps: NDArray[np.int64], step: int) -> NDArray[np.int64]:
    """Each missing stamp counted on from the last one stated."""
    numbers = np.arange(len(stamps))
    stated = np.flatnonzero(stamps != _UNSTATED)
    if not len(stated):
        return numbers * step
    last = stated[np.maximum(np.searchsorted(stated, numbers, side="right") - 1, 0)]
    return stamps[last] + (numbers - last) * step


def _restarts(stored: NDArray[np.int64], step: int, longest_gap: int) -> NDArray[np.int64]:
    """What to add to each stamp where parts were joined end to end and the clock starts again."""
    jumps = np.diff(stored, prepend=stored[0])
    return np.cumsum(np.where((jumps < -4 * step) | (jumps > longest_gap), step - jumps, 0))
