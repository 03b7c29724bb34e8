import hashlib
import json
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.imports.annotations import labels, services
from annotate.imports.annotations.models import AnnotationSet
from annotate.imports.annotations.outcomes import Outcomes
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role
from mlcore.formats.readers import object_maps
from mlcore.formats.sheets import shown

_OVERLAYS_A_PAGE = 12
_REPORTS_A_PAGE = 50


def annotations_for(request: HttpRequest, batch: int) -> AnnotationSet:
    return fetch(request, AnnotationSet.objects.select_related("study", "job"), Role.ADMIN, batch=batch)


def preview(request: HttpRequest, slug: str, batch: int) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    annotations = get_object_or_404(AnnotationSet.objects.select_related("study", "job"), study=study, batch=batch)
    if request.method == "POST":
        _decide(request, annotations)
        return redirect(request.get_full_path())
    context: dict[str, Any] = {"study": study, "annotations": annotations, "summary": services.summary(annotations)}
    if annotations.state == AnnotationSet.State.WAITING and not annotations.is_being_accepted:
        context |= _choices(request, annotations)
    context["reports"] = Paginator(annotations.left_out.all(), _REPORTS_A_PAGE).get_page(request.GET.get("reports"))
    return render(request, "imports/annotations.html", context)


def _decide(request: HttpRequest, annotations: AnnotationSet) -> None:
    posted, user = request.POST, visitor(request)
    if posted.get("action") == "discard":
        services.discard(annotations=annotations, user=user)
        return
    names = [
        {"name": entry["name"], "label": posted[f"label-{number}"], "complete": f"complete-{number}" in posted}
        for number, entry in enumerate(annotations.names)
        if f"label-{number}" in posted
    ]
    keep_empty = posted["empty"] == "keep" if "empty" in posted else None
    services.choose(annotations=annotations, names=names, flip="flip" in posted, keep_empty=keep_empty)
    if posted.get("action") in ("approve", "review"):
        services.start_accepting(annotations=annotations, approve=posted["action"] == "approve", user=user)


def _choices(request: HttpRequest, annotations: AnnotationSet) -> dict[str, Any]:
    outcomes = Outcomes(annotations)
    existing = [label.name for label in outcomes.labels.values() if label.pk]
    names = []
    for entry in annotations.names:
        candidates = dict.fromkeys(name for name in (entry["label"], entry["name"]) if name)
        new = [
            name for name in candidates if labels.can_be_label(name) and name.lower() not in map(str.lower, existing)
        ]
        target = outcomes.labels.get(outcomes.indices.get(entry["name"], 0))
        names.append({**entry, "shown": shown(entry["name"]), "new": new, "target": target})
    frames = annotations.sheets.order_by("frame").values_list("frame", flat=True).distinct()
    page = Paginator(frames, _OVERLAYS_A_PAGE).get_page(request.GET.get("page"))
    choices = json.dumps([annotations.names, annotations.flip]).encode()
    return {
        "names": names,
        "existing": existing,
        "page": page,
        "tiles": [(sheets[0], outcomes.of(sheets)) for sheets in services.sheets_by_frame(annotations, list(page))],
        "can_flip": object_maps.FORMAT in annotations.formats,
        # A browser reuses a picture within a page unless its address changes.
        "version": hashlib.sha256(choices).hexdigest()[:12],
    }
