from typing import Any

from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.serializers import BaseSerializer, ModelSerializer


class Pages(CursorPagination):
    """Cursors cost the same on the last page of a million rows as on the first."""

    ordering = "id"
    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000


def validated(serializer: type[BaseSerializer[Any]], request: Request) -> dict[str, Any]:
    # A plain serializer holds a service's arguments, which a PATCH must give in full.
    given = serializer(data=request.data, partial=request.method == "PATCH" and issubclass(serializer, ModelSerializer))
    given.is_valid(raise_exception=True)
    return given.validated_data
