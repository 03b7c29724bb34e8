"""Turns a picture's imported shapes into a tracing, once it is known which label each name stands for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from mlcore import masks
from mlcore.formats.legends import is_background
from mlcore.formats.sheets import ANY_LABEL, UNNAMED, Shape

BACKGROUND = 0
"""In place of a label's index: the name marks pixels that belong to no label."""


@dataclass(frozen=True)
class Settled:
    shapes: list[tuple[int, Shape]]
    """Each with its label's index."""
    traced: frozenset[int]
    unlabelled: list[str]
    """The masks of the shapes whose names were not kept."""


def settle(
    shapes: Sequence[Shape],
    omitted: Collection[str],
    traced: Collection[str],
    *,
    labels: Mapping[str, int],
    orders: Mapping[int, int],
    size: tuple[int, int],
    flip: bool = False,
) -> Settled:
    """`labels` gives the label index for each name that is kept, and `orders` each label's place in the stack."""
    if flip:
        shapes = [replace(one, mask=masks.encode(masks.decode(one.mask, *size)[::-1])) for one in shapes]
    unlabelled = [shape.mask for shape in shapes if shape.label not in labels]
    kept = [(labels[shape.label], shape) for shape in shapes if shape.label in labels]
    settled = []
    for index, shape in kept:
        if index == BACKGROUND:
            continue
        # Shapes may overlap, and label order says which shows. A shape is cut only where the file stacked it otherwise.
        above = [
            other.mask
            for its, other in kept
            if other.layer > shape.layer and (its == BACKGROUND or orders[its] < orders[index])
        ]
        counts = shape.mask
        if above:
            rest = masks.decode(counts, *size) & ~masks.decode(masks.union(above, *size), *size)
            counts = masks.encode(rest) if rest.any() else counts
        settled.append((index, replace(shape, mask=counts)))
    lost = set(omitted) | {shape.label for shape in shapes if shape.label not in labels}
    if any(_could_be_anything(name, labels) for name in lost):
        return Settled(settled, frozenset(), unlabelled)
    complete = {labels.get(name) for name in traced} - {labels.get(name) for name in lost}
    return Settled(settled, frozenset(index for index in complete if index), unlabelled)


def _could_be_anything(name: str, labels: Mapping[str, int]) -> bool:
    return name == ANY_LABEL or (name.startswith(UNNAMED) and name not in labels) or is_background(name)
