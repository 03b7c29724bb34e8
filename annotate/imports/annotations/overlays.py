"""Pictures of what accepting would store."""

import cv2
import numpy as np
from PIL import ImageColor

from annotate.cases.models import Frame
from annotate.imports.annotations.outcomes import Outcome
from mlcore import masks
from mlcore.media import encoding

_LONGEST_SIDE = 800


def overlay(frame: Frame, outcome: Outcome) -> bytes:
    """A JPEG of the frame, with each shape tinted and outlined in its label's colour, or in white."""
    scale = _LONGEST_SIDE / max(frame.width, frame.height)
    size = max(round(frame.width * scale), 1), max(round(frame.height * scale), 1)
    picture = cv2.resize(frame.pixels(), size, interpolation=cv2.INTER_AREA)
    labelled = [(label.colour, shape.mask) for label, shape in sorted(outcome.shapes, key=lambda pair: pair[0].order)]
    for shade, counts in [*(("white", counts) for counts in outcome.unlabelled), *labelled]:
        colour = ImageColor.getrgb(shade)
        whole = masks.decode(counts, frame.height, frame.width).view(np.uint8)
        mask = cv2.resize(whole, size, interpolation=cv2.INTER_NEAREST_EXACT)
        tinted = cv2.transform(picture, np.column_stack([0.75 * np.eye(3), 0.25 * np.array(colour)]))
        cv2.copyTo(tinted, mask, picture)
        outlines = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(picture, outlines, -1, (0, 0, 0), 6)  # so that yellow shows on a yellow stone
        cv2.drawContours(picture, outlines, -1, colour, 3)
    return encoding.jpeg(np.asarray(picture, np.uint8), _LONGEST_SIDE)
