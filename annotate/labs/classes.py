"""Each specimen's class under its study's rule. Classes are derived, never stored, so a new rule applies at once."""

import json
from collections import Counter
from functools import cache, lru_cache
from typing import NamedTuple

from django.db.models import Count, TextField
from django.db.models.functions import Cast

from annotate.accounts.models import User
from annotate.labs.blinding import open_to
from annotate.labs.models import LabResult, LabResultQuerySet
from annotate.studies.models import Study
from mlcore.labs.composition import Composition
from mlcore.labs.rules import ClassRule, Verdict


class Classified(NamedTuple):
    result_id: int
    name: str | None
    reason: str  # why there is no class
    composition: Composition


def class_rule(study: Study) -> ClassRule:
    return ClassRule(study.class_grouping, study.class_threshold)


def current_results(study: Study) -> LabResultQuerySet:
    return LabResult.objects.current().filter(specimen__procedure__patient__study=study)


@lru_cache(maxsize=4096)
def classify(rule: ClassRule, composition: Composition) -> Verdict:
    """Most stones of a study share a few compositions."""
    return rule.classify(composition)


def specimen_classes(study: Study) -> dict[int, Classified]:
    """By specimen id, for those that have a result. One query."""
    rule = class_rule(study)

    @cache
    def read(parts: str, types: str) -> tuple[str | None, str, Composition]:
        """Most results are alike, so each different one is parsed once."""
        composition = LabResult(parts=json.loads(parts), types=json.loads(types)).composition
        return *classify(rule, composition), composition

    rows = current_results(study).values_list("specimen", "pk", Cast("parts", TextField()), Cast("types", TextField()))
    return {specimen: Classified(pk, *read(parts, types)) for specimen, pk, parts, types in rows}


def class_counts(study: Study, rule: ClassRule, user: User) -> Counter[Verdict]:
    """Only of the specimens that are open to this person: a count that goes up would give a new result away."""
    counts: Counter[Verdict] = Counter()
    results = current_results(study).filter(specimen__in=open_to(user))
    for parts, count in results.values_list("parts").annotate(Count("pk")):
        counts[classify(rule, LabResult(parts=parts).composition)] += count
    return counts
