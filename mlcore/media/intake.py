"""From an opened file to its blanking and the frames to keep."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from mlcore.masks import Picture
from mlcore.media.ahead import ahead
from mlcore.media.base import Media, spread
from mlcore.media.blanking import Blanking
from mlcore.media.choosing import Chooser, Reason, Scorer, looks, stretches
from mlcore.media.field import find_field, working_copy
from mlcore.media.video import Video

LOW_RESOLUTION = 300
"""A field narrower or shorter than this many pixels shows little of a stone's texture."""

_SAMPLES = 20

Keep = Callable[[int, Picture], None]


@dataclass(frozen=True)
class Survey:
    blanking: Blanking
    chosen: list[int]
    passed_over: list[tuple[int, Reason]]
    """Each frame that was looked at and not chosen."""
    low_resolution: bool


def survey(media: Media, blanking: Blanking | None = None, keep: Keep = lambda time, picture: None) -> Survey:
    """Find the field, unless `blanking` is given, and choose frames. Stills are all chosen.

    `keep` gets each chosen frame, not yet blanked, as soon as it is known, which spares decoding it again.
    """
    blanking = blanking or find_blanking(media)
    chosen: list[int] = []
    passed_over: list[tuple[int, Reason]] = []
    if media.moving:
        scorer = Scorer(blanking, media.width, media.height)
        usual = [scorer(picture).sharpness for _, picture in media.pictures(spread(media.cheap_times, _SAMPLES // 2))]
        # `keep` may read the film of any other medium, which only one thread can do at a time.
        reading = ahead if isinstance(media, Video) else nullcontext
        with reading(media.pictures(looks(media))) as pictures:
            for stretch in stretches(media, pictures, Chooser(scorer, float(np.quantile(usual, 0.75)))):
                passed_over += stretch.passed_over
                if stretch.chosen:
                    chosen.append(stretch.chosen[0])
                    keep(*stretch.chosen)
    else:
        for time, picture in media.pictures(media.times):
            chosen.append(time)
            keep(time, picture)
    return Survey(blanking, chosen, passed_over, is_low_resolution(blanking, media.width, media.height))


def find_blanking(media: Media) -> Blanking:
    if media.radiograph:
        return Blanking()
    times = spread(media.cheap_times if len(media.cheap_times) >= _SAMPLES // 2 else media.times, _SAMPLES)
    samples = [working_copy(picture) for _, picture in media.pictures(times)]
    return Blanking(find_field(samples, media.width, media.height, moving=media.moving))


def is_low_resolution(blanking: Blanking, width: int, height: int) -> bool:
    left, top, right, bottom = blanking.crop(width, height)
    return min(right - left, bottom - top) < LOW_RESOLUTION
