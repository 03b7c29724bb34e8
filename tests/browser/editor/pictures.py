"""Pictures whose objects are known to the pixel, and ways to read back what the editor saved and shows."""

import io

import numpy as np
from PIL import Image

from annotate.tracing.models import Tracing
from mlcore import masks

TISSUE, OBJECT = (150, 60, 60), (235, 225, 200)


def disc(size, centre, radius):
    (width, height), (x, y) = size, centre
    rows, columns = np.ogrid[:height, :width]
    return (columns + 0.5 - x) ** 2 + (rows + 0.5 - y) ** 2 < radius**2


def box(size, left, top, right, bottom):
    mask = np.zeros(size[::-1], bool)
    mask[top:bottom, left:right] = True
    return mask


def picture(mask):
    return np.where(mask[..., None], OBJECT, TISSUE).astype(np.uint8)


def head(editor):
    editor.saving_is("saved")
    return Tracing.objects.get(frame=editor.frame).head


def saved(editor):
    """The server's masks of the open frame, by shape number."""
    revision = head(editor)
    frame = revision.tracing.frame
    return [masks.decode(shape.mask, frame.height, frame.width) for shape in revision.shapes.all()]


def screen(editor):
    """The stage as it is shown, in device pixels."""
    editor.painted()
    shot = editor.page.screenshot(clip=editor.page.locator("#stage").bounding_box())
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)
