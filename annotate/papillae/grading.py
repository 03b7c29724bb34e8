"""What a study decides for its papillae: the grades that they are given, and where high plaque begins."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.papillae.models import Papilla
from annotate.studies.models import Attribute, Study
from mlcore.errors import Refusal

MOST_GRADES, MOST_CHOICES, LONGEST = 20, 20, 40


@transaction.atomic
def configure(
    *, study: Study, high_plaque_percent: float, grades: Sequence[Mapping[str, Any]], user: User | None
) -> None:
    """Each of `grades` has a `name` and its `choices`. A grade or a choice that some papilla has cannot go."""
    if not 0 < high_plaque_percent <= 100:
        raise Refusal("The high-plaque threshold is above 0% and at most 100%.")
    wanted = {grade["name"]: list(dict.fromkeys(grade["choices"])) for grade in grades}
    if len({name.lower() for name in wanted}) < len(grades):
        raise Refusal("Two grades have the same name.")
    if len(wanted) > MOST_GRADES:
        raise Refusal(f"A study has at most {MOST_GRADES} grades.")
    for name, choices in wanted.items():
        if not all(0 < len(word) <= LONGEST for word in (name, *choices)):
            raise Refusal(f"A grade's name and each of its choices have 1 to {LONGEST} characters.")
        if ":" in name or any("," in choice for choice in choices) or not "".join((name, *choices)).isprintable():
            raise Refusal("A grade is one line, with no colon in its name and no comma in a choice.")
        if not 1 <= len(choices) <= MOST_CHOICES:
            raise Refusal(f'Give "{name}" from 1 to {MOST_CHOICES} choices.')
    Study.objects.filter(pk=study.pk).update(high_plaque_percent=high_plaque_percent)
    study.high_plaque_percent = high_plaque_percent
    for given in Papilla.objects.filter(procedure__patient__study=study).order_by().values("grades").distinct():
        for name, value in given["grades"].items():
            if value not in wanted.get(name, ()):
                raise Refusal(f'Some papillae have "{value}" for "{name}". Keep both, or regrade those papillae first.')
    study.attributes.all().delete()
    Attribute.objects.bulk_create(Attribute(study=study, name=name, choices=each) for name, each in wanted.items())
    audit.record("changed papilla grades of", study, by=user, study_id=study.pk)
