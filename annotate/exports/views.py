from django import forms
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from annotate.exports import services
from annotate.exports.models import FORMATS, Export
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role
from annotate.tracing.services.counts import frame_counts

_USES = {
    "masks": "Label indices for each picture, laid out as an import reads them.",
    "coco": "Exact outlines, with holes and overlaps, for most training libraries.",
    "cvat": "Exact outlines, in CVAT's XML for images.",
    "yolo": "Polygons for YOLO segmentation. Holes are filled.",
    "csv": "Areas and boxes for statistics, with no pictures.",
}


class ExportForm(forms.Form):
    format = forms.ChoiceField(choices=FORMATS)
    source_names = forms.BooleanField(
        required=False,
        label="Keep the original names",
        help_text="The names of files, procedures, specimens and sites can identify patients.",
    )


def export_for(request: HttpRequest, pk: int) -> Export:
    return fetch(request, Export.objects.select_related("study", "job").defer("frames"), Role.ADMIN, pk=pk)


def exports(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    form = ExportForm(request.POST or None)
    if form.is_valid():
        services.start_export(study=study, user=visitor(request), **form.cleaned_data)
        return redirect("exports", slug)
    context = {
        "study": study,
        "form": form,
        "formats": [(name, title, _USES[name]) for name, title in FORMATS.items()],
        "ready": frame_counts(study)["approved"],
        "exports": study.exports.select_related("job__started_by").defer("frames"),
        "days": services.KEPT_FOR.days,
    }
    return render(request, "exports/exports.html", context)


def download(request: HttpRequest, pk: int) -> FileResponse:
    export = export_for(request, pk)
    archive = services.open_archive(export=export, user=visitor(request))
    response = FileResponse(archive, as_attachment=True, filename=f"{export.study.slug}-{export.format}-{pk}.zip")
    response.block_size = 2**20
    response["Cache-Control"] = "no-store"
    return response


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    export = export_for(request, pk)
    services.remove(Export.objects.filter(pk=pk))
    return redirect("exports", export.study.slug)
