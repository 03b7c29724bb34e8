from collections.abc import Iterator
from typing import Any

from django import forms

from annotate.learning import policies, services
from annotate.learning.models import ModelVersion
from annotate.studies.models import Study
from mlcore import recipes
from mlcore.errors import Refusal
from mlcore.settings import Setting

_SETTING = "setting-"


class SettingField(forms.CharField):
    """Left empty, it is the recipe's default, or a search's to choose."""

    def __init__(self, setting: Setting) -> None:
        self.setting, default = setting, setting.default
        hints = ["A search varies it."] if setting.searched else []
        widget: forms.Widget
        if isinstance(default, bool | str):
            usual = default if isinstance(default, str) else "yes" if default else "no"
            options = [(each, each) for each in setting.choices or ("yes", "no")]
            widget = forms.Select(choices=[("", f"Default ({usual})"), *options])
        else:
            limits = {"min": setting.low, "max": setting.high, "step": 1 if isinstance(default, int) else "any"}
            widget = forms.NumberInput({**limits, "placeholder": f"{default:g}"})
            hints.insert(0, f"From {setting.low:,.10g} to {setting.high:,.10g}.")
        super().__init__(label=setting.title, required=False, widget=widget, help_text=" ".join(hints))

    def prepare_value(self, value: object) -> object:
        return ("yes" if value else "no") if isinstance(value, bool) else value

    def clean(self, value: Any) -> Any:
        try:
            return self.setting.checked(text) if (text := super().clean(value)) else None
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from refusal


def _recipes_by_task(study: Study) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    suited = recipes.suited(radiographs=study.is_radiograph)
    for task in ModelVersion.Task:
        if listed := [(each.name, f"{each.name}: {each.title}") for each in suited if each.task == task]:
            yield f"{task.label}s", listed


class RunForm(forms.Form):
    """The same for every recipe, but for a field for each setting that the recipe declares."""

    folds = forms.IntegerField(initial=services.USUAL_FOLDS, min_value=2, max_value=services.MOST_FOLDS, required=False)
    trials = forms.IntegerField(initial=12, min_value=2, max_value=services.MOST_TRIALS, required=False)
    seed = forms.IntegerField(initial=0, min_value=0, max_value=services.HIGHEST_SEED)
    as_default = forms.BooleanField(label="Use this recipe and these settings for later retrains", required=False)

    def __init__(self, recipe: recipes.Recipe, data: Any, settings: dict[str, Any], study: Study) -> None:
        super().__init__(data, initial={"recipe": recipe.name} | {_SETTING + name: settings[name] for name in settings})
        self.fields["recipe"] = forms.ChoiceField(choices=list(_recipes_by_task(study)))
        aims = {"train": "Train a model"}
        if recipe.can_be_folded:
            aims["cross-validate"] = "Cross-validate on the training patients, and keep no model"
            if recipe.searched({}):
                aims["search"] = "Search for the best settings by cross-validation, then train with them"
        self.fields["aim"] = forms.ChoiceField(choices=aims, initial="train", widget=forms.RadioSelect)
        self.fields |= {_SETTING + setting.name: SettingField(setting) for setting in recipe.settings}

    def setting_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith(_SETTING)]

    def request(self) -> dict[str, Any]:
        """The arguments of `services.retrain`."""
        data, aim = self.cleaned_data, self.cleaned_data["aim"]
        given = {field.name.removeprefix(_SETTING): data[field.name] for field in self.setting_fields()}
        return {
            "recipe": data["recipe"],
            "settings": {name: value for name, value in given.items() if value is not None},
            "seed": data["seed"],
            "folds": 0 if aim == "train" else data["folds"] or self["folds"].initial,
            "trials": data["trials"] or self["trials"].initial if aim == "search" else 0,
            "as_default": data["as_default"] and aim != "cross-validate",
        }


class PolicyForm(forms.Form):
    every = forms.IntegerField(
        label="Approvals between automatic retrains",
        help_text="Leave it empty to retrain only on request.",
        min_value=0,
        max_value=policies.MOST_APPROVALS,
        required=False,
    )
