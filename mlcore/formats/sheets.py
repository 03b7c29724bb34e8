"""What every reader gives: sources, each a stream of sheets, each the marks on one picture.

A format is a module with `find(tree) -> Iterator[Source]`, which recognises its own files by their content.
"""

import binascii
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from PIL import Image

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.formats.geometry import Drawing
from mlcore.formats.limits import MOST_SHAPES, check_size
from mlcore.text import composed

UNNAMED = "#"
"""Starts the stand-in for a name that the file does not give: "#2" for a mask's value, "#colour ff0000"."""
ANY_LABEL = "*"
"""Stands for the label of something that could belong to any of them."""

# What comes of a missing field, or of one with the wrong type or range, in a file whose syntax is sound.
_MALFORMED = (
    ArithmeticError, AttributeError, LookupError, TypeError, ValueError, SyntaxError, OSError,
    binascii.Error, struct.error, Image.DecompressionBombError,
)  # fmt: skip


@dataclass(frozen=True)
class Mark:
    label: str
    draw: Drawing
    layer: int = 0
    """In formats that stack their shapes, a higher layer covers a lower one."""
    view: str = ""


@dataclass(frozen=True)
class Sheet:
    picture: str
    """The picture's name as the file gives it: a path, an address or a stem."""
    marks: list[Mark] = field(default_factory=list)
    size: tuple[int, int] | None = None
    """Height and width, where the file states them."""
    traced: frozenset[str] | None = None
    """The labels that were fully traced, where the file says so."""
    aliases: tuple[str, ...] = ()
    """Names to try when no picture has the first."""
    slice: tuple[int, int] | None = None
    """The position in a volume, and the volume's number of slices."""
    notes: tuple[str, ...] = ()
    """What was passed over without making the tracing incomplete."""
    fault: str = ""
    """Why the sheet cannot be used."""
    doubt: str = ""
    """Why a person must look before it is ground truth."""


@dataclass(frozen=True)
class Source:
    format: str
    name: str
    read: Callable[[], Iterator[Sheet]]
    companions: tuple[str, ...] = ()
    """Other files that belong to it and are not pictures."""
    embedded: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)
    """Pictures that exist only inside it."""
    has_many: bool = False
    """It is a whole export, rather than the file of one picture or volume."""

    def sheets(self) -> Iterator[Sheet]:
        with explained(f"Its content does not follow its format ({self.format})."):
            yield from self.read()


@dataclass(frozen=True)
class Shape:
    label: str
    mask: str
    layer: int = 0
    view: str = ""


@dataclass(frozen=True)
class Omission:
    """A mark that gave no mask, so that its label is not fully traced on the picture."""

    label: str
    cause: str


def draw(sheet: Sheet, height: int, width: int) -> tuple[list[Shape], list[Omission]]:
    """A sheet's masks on a frame of this size. Refuses a sheet that was drawn on another size."""
    if sheet.fault:
        raise Refusal(sheet.fault)
    check_size(height, width)
    if sheet.size not in (None, (height, width)):
        assert sheet.size
        turned = " It seems to have been traced before the picture was turned upright (EXIF rotation)."
        raise Refusal(
            f"It was traced at {sheet.size[1]} x {sheet.size[0]} pixels, but the picture is {width} x {height}."
            + (turned if sheet.size == (width, height) else "")
        )
    if len(sheet.marks) > MOST_SHAPES:
        raise Refusal(f"It has more than {MOST_SHAPES} shapes.")
    shapes, omissions = [], []
    for mark in sheet.marks:
        try:
            with explained("its coordinates are missing or damaged"):
                counts = mark.draw(height, width)
            if not masks.area(counts, height, width):
                raise Refusal("it covers no pixel")
            shapes.append(Shape(mark.label, counts, mark.layer, mark.view))
        except Refusal as refusal:
            omissions.append(Omission(mark.label, str(refusal)))
    return shapes, omissions


def named(label: object) -> str:
    """Text from a file, made fit to store and to show."""
    text = " ".join(composed(str("" if label is None else label)).split())[:300]
    return "".join(filter(str.isprintable, text)) or UNNAMED


def shown(name: str) -> str:
    """A name, or what stands in for it, as a person would say it."""
    if name in (UNNAMED, ANY_LABEL):
        return "no label"
    stand_in = name.removeprefix(UNNAMED)
    return f"value {stand_in}" if name != stand_in and stand_in.isdigit() else stand_in


def stated_size(height: object, width: object) -> tuple[int, int] | None:
    """Converters write nothing, or zero, for a size that they do not know."""
    size = int(float(str(height or 0))), int(float(str(width or 0)))
    return size if all(size) else None


def refusing(cause: str) -> Callable[[], Iterator[Sheet]]:
    """The reader of a file that is an annotation file, but a broken one."""

    def read() -> Iterator[Sheet]:
        raise Refusal(cause)

    return read


@contextmanager
def explained(cause: str) -> Iterator[None]:
    try:
        yield
    except _MALFORMED as error:
        detail = f" The field {error} is missing." if isinstance(error, KeyError) and cause.endswith(".") else ""
        raise Refusal(cause + detail) from error
