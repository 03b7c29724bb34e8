"""The study's tracing instructions. Every change is a new version, and each revision names the one in force."""

import io
from collections.abc import Collection
from typing import IO
from uuid import uuid4

from django.core.files.base import ContentFile
from django.db import transaction
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from PIL import Image, ImageOps

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.studies.models import Example, Protocol, Study
from mlcore.errors import Refusal

EXAMPLE_SIDE = 1200
DEFAULT_TEXT = """\
- Trace every object of every label that you can see in the frame.
- **Stone:** follow the visible edge. Leave out the laser fibre, basket, bubbles and dust.
- **Papilla:** trace the whole papilla, including what lies under its plaques and plugs.
- **Plaque** is white and lies under the surface. A **plug** is yellow and stands out of a duct.
- Use *Nothing here* when the view is clear and holds none of these. Use *Unusable* when you cannot tell.
"""
RADIOGRAPH_TEXT = """\
- Trace every stone that you can see, including those over bone and in the pelvis. Search with a narrow window or CLAHE.
- **Stone:** follow the edge of the opacity. Leave out phleboliths, calcified vessels, clips and stents.
- **Spine:** trace the column from the top of the film to the sacrum as one shape, without the ribs.
- **Pelvis:** trace the hip bones and the sacrum, without the femurs or the opening between them.
- Use *Nothing here* when the film holds none of these. Use *Unusable* when you cannot tell.
"""
# This preset escapes HTML and refuses script links.
_MARKDOWN = MarkdownIt("js-default").disable("image")


@transaction.atomic
def revise(
    *,
    study: Study,
    text: str,
    by: User | None,
    picture: IO[bytes] | None = None,
    caption: str = "",
    without: Collection[Example] = (),
) -> Protocol:
    """The last version's examples carry over, less those in `without`."""
    Study.objects.select_for_update(no_key=True).get(pk=study.pk)
    last = study.protocols.order_by("version").last()
    if last and last.text == text and not picture and not without:
        return last
    examples = [example for example in last.examples.all() if example not in without] if last else []
    if picture:
        examples.append(study.examples.create(picture=_without_tags(picture), caption=caption))
    protocol = study.protocols.create(version=last.version + 1 if last else 1, text=text, author=by)
    protocol.examples.set(examples)
    if last:
        audit.record("revised", protocol, by=by, study_id=study.pk)
    return protocol


def as_html(protocol: Protocol) -> SafeString:
    return mark_safe(_MARKDOWN.render(protocol.text))


def _without_tags(picture: IO[bytes]) -> ContentFile[bytes]:
    try:
        upright = ImageOps.exif_transpose(Image.open(picture, formats=["JPEG", "PNG", "BMP", "TIFF"])).convert("RGB")
    except (OSError, MemoryError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise Refusal("The example is not a readable JPEG, PNG, BMP or TIFF picture.") from error
    upright.thumbnail((EXAMPLE_SIDE, EXAMPLE_SIDE))
    upright.info.clear()
    file = io.BytesIO()
    upright.save(file, "JPEG", quality=92)
    return ContentFile(file.getvalue(), f"examples/{uuid4().hex}.jpg")
