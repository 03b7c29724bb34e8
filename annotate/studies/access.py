"""Who may reach what. Every page, endpoint and file goes through here."""

from typing import Any, TypeVar, cast

from django.core.exceptions import PermissionDenied
from django.db.models import Model, OuterRef, QuerySet, Subquery, Value
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from annotate.accounts.models import User
from annotate.studies.models import Membership, Role, Study

Row = TypeVar("Row", bound=Model)


def visitor(request: HttpRequest) -> User:
    """The signed-in user: middleware and DRF have turned everybody else away."""
    return cast(User, request.user)


def with_role(rows: QuerySet[Row], user: User, via: str = "study") -> QuerySet[Any]:
    """Give each row `role`, the user's role in its study or None. `via` is the path from the row to its study."""
    if user.is_superuser:
        return rows.annotate(role=Value(Role.ADMIN.value))
    return rows.annotate(role=Subquery(Membership.objects.filter(user=user, study=OuterRef(via)).values("role")))


def fetch(request: HttpRequest, rows: QuerySet[Row], role: Role, via: str = "study", **lookup: Any) -> Row:
    """One row, with `role` set on it. An outsider gets 404, and a member in too low a role 403."""
    row = get_object_or_404(with_role(rows, visitor(request), via), **lookup)
    if row.role is None:
        raise Http404
    row.role = Role(row.role)
    if row.role < role:
        raise PermissionDenied(f"This needs the role of {role.label.lower()} in the study.")
    return row


def study_for(request: HttpRequest, slug: str, role: Role) -> Study:
    return fetch(request, Study.objects.all(), role, via="pk", slug=slug)


def studies_of(user: User) -> QuerySet[Study]:
    return with_role(Study.objects.all(), user, via="pk").filter(role__isnull=False)
