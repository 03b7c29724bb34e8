from typing import Any

from django import forms

from annotate.papillae.models import Papilla
from annotate.studies.models import Study


class PapillaForm(forms.Form):
    def __init__(self, data: Any = None, *, papilla: Papilla, study: Study) -> None:
        super().__init__(data, label_suffix="")
        self.fields |= forms.fields_for_model(Papilla, ["side", "pole", "number"])
        self.initial = {name: getattr(papilla, name) for name in self.fields}
        self._grades = {f"grade_{place}": each for place, each in enumerate(study.attributes.all())}
        for key, attribute in self._grades.items():
            choices = [("", "Not graded"), *((choice, choice) for choice in attribute.choices)]
            self.fields[key] = forms.ChoiceField(label=attribute.name, choices=choices, required=False)
            self.initial[key] = papilla.grades.get(attribute.name, "")

    def changes(self) -> dict[str, Any]:
        place = {name: self.cleaned_data[name] for name in ("side", "pole", "number")}
        return place | {"grades": {each.name: self.cleaned_data[key] for key, each in self._grades.items()}}


class GradingForm(forms.Form):
    high_plaque_percent = forms.FloatField(
        label="High plaque begins at (%)",
        help_text="A papilla is high from this coverage, and a patient from this mean.",
    )
    grades = forms.CharField(
        required=False,
        max_length=20_000,
        widget=forms.Textarea({"rows": 6, "placeholder": "Pitting: 0, 1, 2\nContour: normal, depressed, flat"}),
        help_text="One on each line: its name, a colon, and its choices between commas.",
    )

    def __init__(self, data: Any = None, *, study: Study) -> None:
        lines = [f"{each.name}: {', '.join(each.choices)}" for each in study.attributes.all()]
        super().__init__(data, initial={"high_plaque_percent": study.high_plaque_percent, "grades": "\n".join(lines)})

    def clean_grades(self) -> list[dict[str, Any]]:
        grades = []
        for line in filter(str.strip, self.cleaned_data["grades"].splitlines()):
            name, colon, choices = line.partition(":")
            if not colon:
                raise forms.ValidationError(f"“{line.strip()[:60]}” has no colon between its name and its choices.")
            grades.append(
                {"name": name.strip(), "choices": [each.strip() for each in choices.split(",") if each.strip()]}
            )
        return grades
