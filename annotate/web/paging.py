"""Pages of a list that may be too long to count for each of them."""

from functools import cached_property
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

COUNTED_AHEAD = 1000


class _Counted(Paginator[Any]):
    def __init__(self, rows: QuerySet[Any, Any], size: int, count: int, more_than: int = 0) -> None:
        super().__init__(rows, size)
        self._count, self.more_than = count, more_than

    @cached_property
    def count(self) -> int:
        return self._count


def long_page(request: HttpRequest, rows: QuerySet[Any, Any], size: int, known_count: int | None = None) -> Page[Any]:
    """Unless the count is known or asked for, counting stops some way ahead, and the paginator has `more_than`."""
    asked = request.GET.get("page", "")
    if known_count is not None or "count" in request.GET:
        return _Counted(rows, size, rows.count() if known_count is None else known_count).get_page(asked)
    passed = (int(asked) - 1) * size if asked.isdecimal() and len(asked) < 10 else 0
    most = (max(passed, 0) + size) // COUNTED_AHEAD * COUNTED_AHEAD + COUNTED_AHEAD
    count = rows.order_by()[: most + 1].count()
    return _Counted(rows, size, count, most if count > most else 0).get_page(asked)
