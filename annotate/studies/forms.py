from typing import Any

from django import forms

from annotate.studies.models import Example, Label, Protocol, Role, Study


class StudyForm(forms.ModelForm[Study]):
    class Meta:
        model = Study
        fields = ["name", "allow_self_review", "double_read_percent", "encoder"]
        help_texts = {
            "encoder": "It turns your clicks into outlines. The default is the fastest. "
            "You cannot change it once the study has frames."
        }


class NewStudyForm(StudyForm):
    modality = forms.ChoiceField(
        label="It holds",
        choices=[
            (Study.Modality.ENDOSCOPY, "Endoscopy: stone, papilla, plaque and plug"),
            (Study.Modality.RADIOGRAPH, "Radiographs: stone, spine and pelvis"),
        ],
        required=False,
        help_text="This cannot change later, but the labels can.",
    )

    class Meta(StudyForm.Meta):
        fields = ["name", "modality", *StudyForm.Meta.fields[1:]]

    def clean_modality(self) -> str:
        return self.cleaned_data["modality"] or Study.Modality.ENDOSCOPY


class LabelForm(forms.ModelForm[Label]):
    class Meta:
        model = Label
        fields = ["name", "colour", "order", "within", "is_stone"]
        widgets = {"colour": forms.ColorInput}

    def __init__(self, data: Any, *, instance: Label) -> None:
        super().__init__(data, instance=instance, prefix=f"label-{instance.pk}")
        others = instance.study.labels.exclude(pk=instance.pk)
        self.fields["within"] = forms.ModelChoiceField(others, required=False, empty_label="Nothing", label="Lies on")
        for field in self.fields.values():
            field.widget.attrs["aria-label"] = f"{field.label} ({instance.name})"


class RoleForm(forms.Form):
    role = forms.TypedChoiceField(choices=Role.choices, coerce=lambda value: Role(int(value)))


class ProtocolForm(forms.Form):
    text = forms.CharField(max_length=50_000, widget=forms.Textarea({"rows": 12}), help_text="Written in Markdown.")
    picture = forms.FileField(
        label="Add an example picture",
        required=False,
        help_text="Every member of the study sees it, so it must show no name or date.",
    )
    caption = forms.CharField(label="Its caption", max_length=200, required=False)

    def __init__(self, data: Any, files: Any, *, protocol: Protocol) -> None:
        super().__init__(data, files, initial={"text": protocol.text})
        if (examples := protocol.examples.all()).exists():
            self.fields["without"] = _ExamplesField(
                examples, label="Remove examples", required=False, widget=forms.CheckboxSelectMultiple
            )

    def clean_text(self) -> str:
        return self.cleaned_data["text"].replace("\r\n", "\n") + "\n"


class _ExamplesField(forms.ModelMultipleChoiceField[Example]):
    def label_from_instance(self, obj: Example) -> str:
        return obj.caption or "No caption"
