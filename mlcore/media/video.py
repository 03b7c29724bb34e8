"""Video files, decoded only as far as the frames asked for need."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

from mlcore.errors import Refusal
from mlcore.masks import Picture
from mlcore.media import limits
from mlcore.media.base import Media, Times, spread
from mlcore.media.timeline import NEVER, Timeline, clock_may_jump, read_timeline, starting_at
from mlcore.media.upright import Upright

START_BYTES = 1024
# We name the container's format, so FFmpeg never takes a file for a playlist, and we allow it no protocol: it gets the
# bytes of one open file and can reach nothing else.
_SIGNATURES = {
    # HEIC, AVIF and Canon's raw photographs share this container. FFmpeg would give one tile or preview of them.
    "mov": rb"....(ftyp(?!hei[cxms]|mif1|avif|crx )|moov|mdat|wide|free|skip)",
    "avi": rb"RIFF....AVI ",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "mpeg": rb"\0*\0\0\x01[\xba\xe0]",
    "mpegvideo": rb"\0\0\x01\xb3",
    "mpegts": rb"(G.{187}){4}|(....G.{187}){4}",
}
_CONTAINER_OPTIONS = {"protocol_whitelist": "none", "fflags": "+genpts"}
_DECODER_OPTIONS = {"max_pixels": str(limits.PIXELS)}
_MOST_PACKETS_BEFORE_A_PICTURE = 2000
_KEYS_TO_CHECK = 3
_DAMAGED = "The video is damaged or cut short. Copy it again from the recorder, or save it again as MP4."

Numbered = tuple[int, av.Packet]


def container_format(start: bytes) -> str | None:
    # Text can spell some signatures, but holds no zero byte.
    matches = (name for name, signature in _SIGNATURES.items() if re.match(signature, start, re.DOTALL))
    return next(matches, None) if b"\0" in start else None


class Video(Media):
    """Reads serve one caller at a time. A `timeline` saved from an earlier opening spares a pass over the file."""

    moving = True

    def __init__(self, file: BinaryIO, timeline: Timeline | None = None) -> None:
        self._file = file
        self._open_container()
        stream, codec = self._stream, self._stream.codec_context
        limits.check_pixels(codec.width, codec.height)
        if not clock_may_jump(self._container):
            limits.check_length(seconds=(self._container.duration or 0) / av.time_base, frames=stream.frames)
        if len(stream.index_entries) and stream.index_entries[-1].pos >= (self._container.size or 0):
            raise Refusal(_DAMAGED)
        self.tags = {"Format": self._container.format.long_name, "Codec": codec.name}
        pixel_shape = stream.sample_aspect_ratio
        # The decoder outlives the container that it came with, which `_rewind` replaces.
        self._decoder = codec
        codec.options, codec.thread_type = dict(_DECODER_OPTIONS), "AUTO"

        first = next(self._decode(islice(enumerate(self._demux()), _MOST_PACKETS_BEFORE_A_PICTURE)), None)
        if first is None or first.pts is None:
            raise Refusal(_DAMAGED)
        self._upright = Upright(first, pixel_shape)
        self.width, self.height = self._upright.width, self._upright.height
        limits.check_pixels(self.width, self.height)
        is_new = timeline is None
        if timeline is None:
            self._rewind()
            timeline = starting_at(read_timeline(self._stream, self._demux(), self._order_shown), first.pts)
        self.timeline, self.times = timeline, timeline.times
        marks = [(place, size) for _, _, place, size in timeline.keys.tolist()]
        repeats = Counter(marks)
        self._key_rows = {mark: row for row, mark in enumerate(marks) if repeats[mark] == 1}
        if is_new and not all(map(self._decodes_alone, spread(np.arange(1, len(marks)), _KEYS_TO_CHECK).tolist())):
            self.timeline = replace(timeline, gradual=True)

    def close(self) -> None:
        self._container.close()

    @property
    def cheap_times(self) -> Times:
        times = self.timeline.shown_at[self.timeline.keys[:, 0]]
        return np.union1d(times[times != NEVER], self.times[:1])

    def _read(self, places: NDArray[np.intp], size: tuple[int, int]) -> Iterator[Picture]:
        shown_at, packets = self.timeline.shown_at, self.timeline.packets
        wanted = packets[places].tolist()
        # Some packets (a second field, a repeat) give no picture of their own; the one before stays on show.
        needed = {*wanted, *packets[np.maximum(places - 1, 0)].tolist()}
        frames = self._decode(self._packets_for(wanted), needed)
        on_show, upcoming = None, None
        for time in self.times[places]:
            while on_show is None or shown_at[on_show.pts] < time:
                upcoming = upcoming or next(frames, None)
                if upcoming is None or shown_at[upcoming.pts] > time:
                    break
                on_show, upcoming = upcoming, None
            frame = on_show or upcoming
            if frame is None:
                raise Refusal(_DAMAGED)
            yield self._upright(frame, size)

    def _packets_for(self, wanted: list[int]) -> Iterator[Numbered | None]:
        """The packets that the wanted ones lean on, in runs from a key, with None after each run."""
        runs: list[list[int]] = []
        for row, last in sorted((self.timeline.key_before(packet), packet) for packet in wanted):
            if runs and self.timeline.keys[row, 0] <= runs[-1][1] + 1:
                runs[-1][1] = max(runs[-1][1], last)
            else:
                runs.append([row, last])
        for row, last in runs:
            for number, packet in self._from_key(row):
                yield number, packet
                if number >= last:
                    break
            yield None

    def _from_key(self, row: int) -> Iterator[Numbered]:
        """Seeks land only roughly, so look for a key that we know, and aim earlier if it is too late."""
        keys, lead = self.timeline.keys, 0
        while row - lead > 0:
            with suppress(av.FFmpegError):
                self._container.seek(int(keys[row - lead, 1]), stream=self._stream)
                packets = self._demux()
                known = next((packet for packet in packets if (packet.pos, packet.size) in self._key_rows), None)
                if known is not None and (found := self._key_rows[known.pos, known.size]) <= row:
                    numbered = enumerate(chain([known], packets), int(keys[found, 0]))
                    return islice(numbered, keys[row, 0] - keys[found, 0], None)
            lead = 2 * lead + 1
        self._rewind()
        return islice(enumerate(self._demux()), keys[row, 0], None)

    def _decode(self, packets: Iterable[Numbered | None], needed: set[int] | None = None) -> Iterator[av.VideoFrame]:
        """Frames in the order shown, each with its packet's number as its `pts`."""
        decoder = self._decoder
        decoder.flush_buffers()
        for numbered in chain(packets, [None]):
            packet = None
            if numbered:
                number, packet = numbered
                packet.pts, packet.dts = number, None
                decoder.skip_frame = "DEFAULT" if needed is None or number in needed else "NONREF"
            # A damaged packet costs its own frame, as in a player, and not the whole recording.
            with suppress(av.FFmpegError):
                yield from (frame for frame in decoder.decode(packet) if frame.pts is not None)
            if packet is None:
                decoder.flush_buffers()

    def _decodes_alone(self, row: int) -> bool:
        return bool(list(self._decode(islice(self._from_key(row), 1))))

    def _order_shown(self, most: int | None) -> list[int]:
        self._rewind()
        return [frame.pts for frame in self._decode(islice(enumerate(self._demux()), most)) if frame.pts is not None]

    def _demux(self) -> Iterator[av.Packet]:
        try:
            yield from (packet for packet in self._container.demux(self._stream) if packet.size)
        except av.FFmpegError as error:
            raise Refusal(_DAMAGED) from error

    def _rewind(self) -> None:
        """Only opening again gives exactly the packets of the first pass."""
        self._container.close()
        self._open_container()

    def _open_container(self) -> None:
        self._file.seek(0)
        form = container_format(self._file.read(START_BYTES))
        if form is None:
            raise Refusal(_DAMAGED)
        self._file.seek(0)
        try:
            self._container = av.open(
                self._file, "r", form, _DECODER_OPTIONS, _CONTAINER_OPTIONS, metadata_errors="replace"
            )
        except (av.FFmpegError, OSError, ValueError) as error:
            raise Refusal(_DAMAGED) from error
        covers = av.stream.Disposition.attached_pic
        films = [stream for stream in self._container.streams.video if not stream.disposition & covers]
        if not films:
            raise Refusal("The file holds no video: it is cut short, has sound only, or refers to other files.")
        if any(stream.codec_context is None for stream in films):
            raise Refusal("The video's codec is not supported. Save it again as H.264 in MP4.")
        self._stream = max(films, key=lambda stream: stream.codec_context.width * stream.codec_context.height)
