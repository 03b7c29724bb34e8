"""The most that one file may hold. Each limit is checked before the work that it guards."""

from mlcore.errors import Refusal

FILE_BYTES = 100 * 10**9
PIXELS = 50_000_000
SIDE = 16_384
HOURS = 12
FRAMES = HOURS * 3600 * 60
SLICES = 5_000
SPACING_MM = (0.001, 20)


def check_bytes(size: int) -> None:
    if size == 0:
        raise Refusal("The file is empty.")
    if size > FILE_BYTES:
        raise Refusal(f"The file holds {size / 1e9:.0f} GB; the limit is {FILE_BYTES // 10**9} GB. Split it.")


def check_pixels(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise Refusal("The file does not state the size of its pictures, so it is probably damaged.")
    if width * height > PIXELS or max(width, height) > SIDE:
        raise Refusal(
            f"The picture is {width} x {height} pixels; the limit is {PIXELS // 10**6} megapixels and {SIDE} a side."
        )


def check_length(seconds: float = 0, frames: int = 0) -> None:
    if seconds > HOURS * 3600 or frames > FRAMES:
        raise Refusal(f"The video is longer than the limit of {HOURS} hours or {FRAMES:,} frames. Split it.")


def is_spacing(millimetres: float) -> bool:
    return SPACING_MM[0] <= millimetres <= SPACING_MM[1]


def check_slices(count: int) -> None:
    if count > SLICES:
        raise Refusal(f"The file holds more than the limit of {SLICES:,} still pictures. Split it.")
