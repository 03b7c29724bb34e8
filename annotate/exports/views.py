from django import forms
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from annotate.exports import services
from annotate.exports.models import Export
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.models import Role

_CHOICES = {
    "masks": "PNG masks: label indices for each picture. Reads back into Lithotrace whole.",
    "coco": "COCO: exact outlines, holes and overlaps, for most training libraries.",
    "cvat": "CVAT: exact outlines, to carry on tracing there.",
    "yolo": "YOLO: polygons for Ultralytics. Holes are filled.",
    "csv": "CSV tables: areas and boxes for statistics, with no pictures.",
}


class ExportForm(forms.Form):
    format = forms.ChoiceField(choices=_CHOICES, initial="masks", widget=forms.RadioSelect)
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
        "ready": study.tracings.ground_truth().count(),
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
