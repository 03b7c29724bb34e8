"""Pages of a list that may be too long to count for each of them."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

COUNTED_AHEAD = 1000


class _Counted(Paginator):
    def __init__(self, count: int, size: int, more_than: int = 0) -> None:
        super().__init__(range(count), size)
        self.more_than = more_than


def long_page(
    request: HttpRequest, rows: QuerySet[Any], size: int, ids: QuerySet[Any, int], known_count: int | None = None
) -> Page[Any]:
    """Unless the count is known or asked for, counting stops some way ahead, and the paginator has `more_than`.

    `ids` are those of the rows, in the same order.
    """
    asked = request.GET.get("page", "")
    start = max(int(asked) - 1, 0) * size if asked.isdecimal() and len(asked) < 10 else 0
    most = (start + size) // COUNTED_AHEAD * COUNTED_AHEAD + COUNTED_AHEAD
    page: Page[Any]
    if known_count is None and "count" not in request.GET and (ahead := list(ids[start : most + 1])):
        count = start + len(ahead)
        page, shown = _Counted(count, size, most if count > most else 0).page(start // size + 1), ahead[:size]
    else:
        page = _Counted(ids.count() if known_count is None else known_count, size).get_page(asked)
        shown = list(ids[(page.number - 1) * size : page.number * size])
    page.object_list = list(rows.filter(pk__in=shown))
    return page
