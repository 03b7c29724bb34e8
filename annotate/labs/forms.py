import hashlib
from typing import Any

from django import forms

from annotate.labs.models import LabResult
from mlcore.errors import Refusal
from mlcore.labs import values
from mlcore.labs.components import label
from mlcore.labs.composition import LAYERS, Composition
from mlcore.labs.daudon import PLACES
from mlcore.labs.reports import MAX_LENGTH, parse_report
from mlcore.labs.rules import GROUPINGS, ClassRule
from mlcore.labs.sheets import MAX_BYTES
from mlcore.labs.typed import typed_composition

MOST_ROWS = 40
_SPARE_ROWS = 4
_LAYER_CHOICES = [(layer, "Whole stone" if layer == "whole" else layer.title()) for layer in LAYERS]
_SHEET_TYPES = {"accept": ".csv,.tsv,.txt,.xlsx"}


class CompositionForm(forms.Form):
    """A composition as pasted text or, `by_rows`, as one row for each component."""

    text = forms.CharField(label="Report text", max_length=MAX_LENGTH, required=False)
    daudon_surface = forms.CharField(label="Daudon, surface", max_length=60, required=False, help_text="Such as Ia.")
    daudon_section = forms.CharField(label="Daudon, section", max_length=60, required=False, help_text="Such as IIb.")
    daudon_whole = forms.CharField(
        label="Daudon, overall", max_length=60, required=False, help_text="Such as Ia + IIb."
    )

    def __init__(self, data: Any, *, by_rows: bool, current: LabResult | None = None) -> None:
        super().__init__(data)
        self.by_rows = by_rows
        self.fields["text"].widget = forms.Textarea({"rows": 3 if by_rows else 7, "autofocus": not by_rows})
        self.fields["text"].help_text = (
            "Optional. It is kept with the result, but not read."
            if by_rows
            else "Paste the part about the stone. Leave out the patient's name."
        )
        parts = current.composition.parts if current else ()
        posted = sum(f"component_{index}" in (data or ()) for index in range(MOST_ROWS))
        self.row_count = min(posted or max(len(parts), 2) + _SPARE_ROWS, MOST_ROWS) if by_rows else 0
        for index in range(self.row_count):
            self._add_row(index)
        if current:
            self.initial = {name: getattr(current, name) for name in ("text", "lab", "method", "reported_on")}
            if by_rows or not is_read_from_text(current):
                self.initial |= {f"daudon_{place}": current.composition.codes(place) for place in PLACES}
            for index, part in enumerate(parts):
                self.initial |= {f"layer_{index}": part.layer, f"component_{index}": label(part.component)}
                self.initial[f"amount_{index}"] = part.amount()

    def _add_row(self, index: int) -> None:
        def box(name: str, size: int) -> forms.CharField:
            widget = forms.TextInput({"list": f"{name}s", "size": size, "aria-label": f"{name.title()} {index + 1}"})
            return forms.CharField(max_length=80, required=False, widget=widget)

        layer = forms.Select({"aria-label": f"Layer {index + 1}"})
        self.fields[f"layer_{index}"] = forms.ChoiceField(choices=_LAYER_CHOICES, widget=layer)
        self.fields[f"component_{index}"], self.fields[f"amount_{index}"] = box("component", 17), box("amount", 6)

    def _row_names(self) -> list[list[str]]:
        return [[f"{name}_{index}" for name in ("component", "amount", "layer")] for index in range(self.row_count)]

    def rows(self) -> list[list[forms.BoundField]]:
        return [[self[name] for name in names] for names in self._row_names()]

    def composition(self) -> Composition:
        given = self.cleaned_data
        parts = []
        for component, amount, layer in ([given[name] for name in names] for names in self._row_names()):
            if amount and not component:
                raise Refusal(f"The amount '{amount}' has no component.")
            if component and (part := values.parse_part(values.parse_component(component), amount or "present", layer)):
                parts.append(part)
        types = {place: given[f"daudon_{place}"] for place in PLACES}
        return typed_composition(given["text"], parts if self.by_rows else None, types)


class ResultForm(CompositionForm):
    lab = forms.CharField(label="Laboratory", max_length=80, required=False)
    method = forms.CharField(max_length=80, required=False)
    reported_on = forms.DateField(
        label="Date", required=False, input_formats=["%Y-%m-%d"], widget=forms.DateInput({"type": "date"}, "%Y-%m-%d")
    )


class NewSpecimenForm(ResultForm):
    procedure = forms.CharField(max_length=64, required=False, widget=forms.TextInput({"list": "procedures"}))
    specimen = forms.CharField(max_length=64, required=False, help_text="A name, if there are several.")


def is_read_from_text(result: LabResult) -> bool:
    try:
        return parse_report(result.text) == result.composition
    except Refusal:
        return False


class RuleForm(forms.Form):
    grouping = forms.ChoiceField(label="Classes", choices=[(key, value.title) for key, value in GROUPINGS.items()])
    threshold = forms.IntegerField(
        label="Threshold (%)",
        min_value=50,
        max_value=100,
        required=False,
        help_text="A stone in which no class reaches it is mixed. Leave it empty to let the largest share decide.",
    )

    def rule(self) -> ClassRule:
        return ClassRule(**self.cleaned_data)


class SheetForm(forms.Form):
    """The files are sent again with each change, so a sheet that is only previewed is never stored."""

    sheet = forms.FileField(widget=forms.FileInput(_SHEET_TYPES), help_text="CSV, TSV or XLSX.")
    dictionary = forms.FileField(
        label="REDCap data dictionary",
        required=False,
        widget=forms.FileInput(_SHEET_TYPES),
        help_text="Only for an export that holds codes.",
    )
    date_order = forms.ChoiceField(
        label="Dates such as 01/02/2024",
        required=False,
        choices=[("", "As the sheet's other dates show"), *values.DATE_ORDERS.items()],
    )

    def arguments(self) -> tuple[dict[str, Any], str]:
        """Those of `import_sheet`, and a digest of the files."""
        data, dictionary = (read_upload(self.cleaned_data[name]) for name in ("sheet", "dictionary"))
        digest = hashlib.sha256(data + dictionary).hexdigest()
        # The choices that were made for another file do not apply to this one.
        chosen = self.data.items() if self.data.get("digest") == digest else ()
        columns = {name: role for name, role in chosen if name.startswith("#")}
        order = self.cleaned_data["date_order"]
        return {"data": data, "dictionary": dictionary, "columns": columns, "date_order": order}, digest


def read_upload(file: Any) -> bytes:
    """Enough of it to know whether it is past the limit."""
    return file.read(MAX_BYTES + 1) if file else b""
