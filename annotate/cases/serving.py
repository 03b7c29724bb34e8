"""Every stored file, behind its permission check. These are API views, so a token works as well as a session."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import werkzeug
from django.core.files.storage import default_storage
from django.db.models import F
from django.http import Http404, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view, renderer_classes
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from werkzeug.exceptions import RequestedRangeNotSatisfiable
from werkzeug.wsgi import FileWrapper

from annotate.accounts import audit
from annotate.cases import footage
from annotate.cases.access import recording_for
from annotate.cases.models import Frame
from annotate.cases.serializers import MomentSerializer
from annotate.studies.access import fetch, visitor
from annotate.studies.models import Role
from mlcore.media import encoding, film

# Addresses change with the pixels, so the only reason to ask again is that access may have ended.
_KEPT_A_WHILE = {"Cache-Control": "private, max-age=3600"}
_NEVER_KEPT = {"Cache-Control": "no-store"}
_BLOCK_BYTES = 2**18
_MOST_VIDEO_BYTES = 4 * 2**20
_PREVIEW_SIDE = 1920


class _WhateverIsAccepted(JSONRenderer):
    """Lets a client ask for a picture's own type; errors are still JSON."""

    media_type = "*/*"


def file_view(content_type: str, **schema: Any) -> Callable[[Callable[..., HttpResponseBase]], Any]:
    described = partial(extend_schema, responses={(200, content_type): OpenApiTypes.BINARY}, tags=["files"], **schema)
    return lambda view: described()(api_view(["GET"])(renderer_classes([JSONRenderer, _WhateverIsAccepted])(view)))


@file_view("image/png")
def picture(request: Request, pk: int) -> HttpResponseBase:
    """The frame's exact, blanked pixels."""
    return _frame_file(request, pk, "picture", "image/png")


@file_view("image/jpeg")
def thumbnail(request: Request, pk: int) -> HttpResponseBase:
    """A small copy of the frame."""
    return _frame_file(request, pk, "thumbnail", "image/jpeg")


@file_view("image/png")
def levels(request: Request, pk: int) -> HttpResponseBase:
    """A radiograph's blanked pixels in 16 bits, if it has more than 8. The text "Window" holds black and white."""
    return _frame_file(request, pk, "levels", "image/png")


@file_view("image/png")
def equalised(request: Request, pk: int) -> HttpResponseBase:
    """A radiograph's blanked pixels after CLAHE over their full depth."""
    frame = _visible_frame(request, pk, "picture", "levels", recording__radiograph=True)
    with _opened(str(frame.levels or frame.picture)) as file:
        shown = film.equalised(film.Film.from_png(file).levels)
    return HttpResponse(encoding.png(shown, grey=True), "image/png", headers=_KEPT_A_WHILE)


@file_view("video/mp4")
def playback(request: Request, pk: int) -> HttpResponseBase:
    """The blanked, silent copy of a video. Range requests work."""
    recording = recording_for(request, pk, Role.TRACER)
    if not recording.moving:
        raise Http404
    return in_ranges(request, str(recording.footage.playback), "video/mp4", _KEPT_A_WHILE)


@file_view("application/octet-stream")
def original(request: Request, pk: int, half: str = "original") -> HttpResponseBase:
    """The file as it arrived; an ANALYZE image's .img half is under `voxels`. Admins only, and audited."""
    recording = recording_for(request, pk, Role.ADMIN)
    name = PurePosixPath("".join(filter(str.isprintable, recording.source_name)) or "original")
    disposition = content_disposition_header(True, name.name if half == "original" else f"{name.stem}.img")
    headers = _NEVER_KEPT | {"Content-Disposition": disposition or "attachment"}
    response = in_ranges(request, str(getattr(recording, half)), "application/octet-stream", headers)
    audit.record("downloaded original", recording, by=visitor(request), study_id=recording.study_id)
    return response


@file_view("image/jpeg", parameters=[MomentSerializer])
def unblanked(request: Request, pk: int) -> HttpResponseBase:
    """One frame of the original, to adjust the blanking on. Admins only, and audited."""
    recording = recording_for(request, pk, Role.ADMIN)
    moment = MomentSerializer(data=request.query_params)
    moment.is_valid(raise_exception=True)
    audit.record("viewed original", recording, by=visitor(request), study_id=recording.study_id)
    with footage.original(recording) as media:
        time_ms = moment.validated_data["time_ms"]
        # The window may hide text, which a tracer could bring out.
        deep = media.film(time_ms) if recording.radiograph else None
        content = encoding.jpeg(film.equalised(deep.levels) if deep else media.picture(time_ms), _PREVIEW_SIDE)
    return HttpResponse(content, "image/jpeg", headers=_NEVER_KEPT)


def _frame_file(request: Request, pk: int, field: str, content_type: str) -> HttpResponse:
    with _opened(str(getattr(_visible_frame(request, pk, field), field))) as file:
        return HttpResponse(file.read(), content_type, headers=_KEPT_A_WHILE)


def _visible_frame(request: Request, pk: int, *fields: str, **conditions: Any) -> Any:
    frames = Frame.objects.only(*fields).annotate(confirmed_at=F("recording__confirmed_at"))
    frame: Any = fetch(request, frames, Role.TRACER, pk=pk, **conditions)
    if frame.role < Role.ADMIN and not frame.confirmed_at:
        raise Http404
    return frame


def in_ranges(request: Request, name: str, content_type: str, headers: dict[str, str]) -> HttpResponseBase:
    file = _opened(name)
    whole = werkzeug.Response(FileWrapper(file, _BLOCK_BYTES), 200, headers, content_type, direct_passthrough=True)
    whole.content_length = file.size
    try:
        part = whole.make_conditional(request.META, accept_ranges=True, complete_length=file.size)
    except RequestedRangeNotSatisfiable:
        file.close()
        return HttpResponse(status=416, headers={"Content-Range": f"bytes */{whole.content_length}"})
    if part.status_code == 206 and content_type.startswith("video/"):
        # A paused player stops reading, and a stream would hold one of the server's threads until it went on.
        with file:
            start = part.content_range.start or 0
            file.seek(start)
            piece = file.read(min(part.content_length or 0, _MOST_VIDEO_BYTES))
        part.content_range.stop, part.content_length = start + len(piece), len(piece)
        return HttpResponse(piece, status=206, headers=dict(part.headers))
    return StreamingHttpResponse(part.response, status=part.status_code, headers=dict(part.headers))


def _opened(name: str) -> Any:
    if not name:
        raise Http404
    try:
        return default_storage.open(name)
    except FileNotFoundError as error:
        raise Http404 from error
