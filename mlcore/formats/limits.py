"""How much an annotation file may ask for. Each limit is checked before the memory is taken."""

from mlcore.errors import Refusal

MOST_PIXELS = 64_000_000
MOST_SLICES = 10_000
MOST_SHAPES = 500
"""On one picture."""
MOST_VALUES = 256
"""In one mask."""
MOST_NESTING = 50
MOST_FILE_BYTES = 4 * 2**30
MOST_WHOLE_FILE_BYTES = 128 * 2**20
"""For the files that describe one picture or one volume, which are read in one piece."""
MOST_TABLE_BYTES = 2**20
"""For lists of label names."""
MOST_OUTLINE_PIXELS = 2_000_000
"""The length of one shape's outline."""


def check_size(height: int, width: int) -> None:
    if height < 1 or width < 1 or height * width > MOST_PIXELS:
        raise Refusal(f"A size of {width} x {height} is not between 1 and {MOST_PIXELS:,} pixels.")


def check_slices(count: int) -> None:
    if not 1 <= count <= MOST_SLICES:
        raise Refusal(f"A volume may have 1 to {MOST_SLICES:,} slices, and this one has {count:,}.")


def check_bytes(size: int, most: int) -> None:
    if size > most:
        raise Refusal(f"The file is larger than the {most // 2**20:,} MB allowed for its kind.")
