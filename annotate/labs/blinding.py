"""Who may see a specimen's answers. Whatever shows a lab result or a prediction for one specimen asks here first."""

from collections.abc import Collection, Iterable
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet

from annotate.accounts.models import User
from annotate.cases.models import Specimen
from annotate.labs.models import Disclosure

HIDDEN = "This specimen's answers are hidden from you until you record your visual call, or waive it."
FEWEST_IN_A_CROWD = 5
_BY_CLASS: dict[str, Any] = {"classes": [], "confusion": [], "by_class": {}}


def open_to(user: User) -> QuerySet[Disclosure, int]:
    """The ids of the specimens whose answers the person may see."""
    return Disclosure.objects.filter(user=user).values_list("specimen", flat=True)


def is_open(specimen: Specimen, user: User) -> bool:
    return open_to(user).filter(specimen=specimen).exists()


def require_open(specimens: Iterable[Specimen], user: User) -> None:
    if not all(is_open(specimen, user) for specimen in specimens):
        raise PermissionDenied(HIDDEN)


def disclose(specimen_ids: Iterable[int], user: User | None, reason: Disclosure.Reason) -> int:
    """Any later call of theirs on these specimens is not blind. Returns how many were hidden until now."""
    if user is None:
        return 0
    wanted = set(specimen_ids)
    new = wanted - set(open_to(user).filter(specimen__in=wanted))
    Disclosure.objects.bulk_create((Disclosure(specimen_id=pk, user=user, reason=reason) for pk in new), 2000)
    return len(new)


def would_betray(hidden: Collection[str]) -> bool:
    """Whether a table by class gives away the hidden specimens that it counts, whose classes these are."""
    return 0 < len(hidden) < FEWEST_IN_A_CROWD or len(set(hidden)) == 1


def without_classes(figures: Any) -> Any:
    """Scores, with every table by class in them emptied."""
    if not isinstance(figures, dict):
        return figures
    return {key: _BY_CLASS[key] if key in _BY_CLASS else without_classes(value) for key, value in figures.items()}
