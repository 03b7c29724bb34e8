from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from annotate.cases.forms import CodeForm
from annotate.cases.services.patients import find_patient, rename_patient
from annotate.merging.services import merge_patients
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role
from mlcore.errors import Refusal


@require_POST
def correct_code(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    found = get_object_or_404(study.patients, pk=pk)
    form = CodeForm(request.POST)
    if not form.is_valid():
        raise Refusal("Give the right code, of at most 64 characters.")
    code = form.cleaned_data["code"]
    if "merge" not in request.POST:
        rename_patient(patient=found, code=code, user=visitor(request))
        return redirect(found)
    into = find_patient(study, code)
    if into is None:
        raise Refusal(f"There is no patient {code} to merge into.")
    merged = merge_patients(mistyped=found, into=into, user=visitor(request))
    messages.success(request, f"Merged {found.code} into {merged.code}, who is in the {merged.split} split.")
    return redirect(merged)
