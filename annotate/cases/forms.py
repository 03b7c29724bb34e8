from django import forms

from annotate.cases.models import Patient, Procedure, Specimen
from annotate.cases.services.blanking import REACHES


class CodeForm(forms.Form):
    code = forms.CharField(label="Study code", max_length=64, help_text="Never a name or a hospital number.")


class NewPatientForm(CodeForm):
    split = forms.ChoiceField(
        choices=[("", "Balance it for me"), *Patient.Split.choices], required=False, help_text="Given once and kept."
    )


class ProcedureForm(forms.ModelForm[Procedure]):
    class Meta:
        model = Procedure
        fields = ["name", "side", "scope", "site", "age", "bmi"]
        help_texts = {"name": "Tracers see it, so leave out dates. It is needed only to tell procedures apart."}


class SpecimenForm(forms.ModelForm[Specimen]):
    class Meta:
        model = Specimen
        fields = ["name", *Specimen.CASE_DATA]
        help_texts = {"name": "Tracers see it, so leave out the composition. For example: left lower pole."}


class BlankingForm(forms.Form):
    blanking = forms.JSONField(widget=forms.HiddenInput)
    reach = forms.ChoiceField(
        label="Apply to",
        choices=list(REACHES.items()),
        help_text="Other files gain these boxes, and the scope's field too if you changed it.",
    )
