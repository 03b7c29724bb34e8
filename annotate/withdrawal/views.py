from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role
from annotate.web.forms import refusals_on
from annotate.withdrawal import services


class ConfirmationForm(forms.Form):
    confirmation = forms.CharField(
        label="Type the patient's code to confirm", max_length=64, widget=forms.TextInput({"autocomplete": "off"})
    )


def withdraw(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    patient = get_object_or_404(study.patients, pk=pk)
    form = ConfirmationForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            held, _ = services.withdraw(patient=patient, by=visitor(request), **form.cleaned_data)
            advice = " Retrain to get models that never saw them." if held.models else ""
            messages.success(request, f"The patient is withdrawn, and a job is deleting their files.{advice}")
            return redirect("patients", slug)
    context = {"study": study, "patient": patient, "form": form, "held": services.holdings(patient)}
    return render(request, "withdrawal/withdraw.html", context)
