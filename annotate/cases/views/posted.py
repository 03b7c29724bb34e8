from typing import Any

from rest_framework.serializers import Serializer

from mlcore.errors import Refusal


def posted(serializer: type[Serializer[Any]], data: Any) -> dict[str, Any]:
    """Values that a page's script or buttons filled in, checked as the API checks them."""
    given = serializer(data=data)
    if not given.is_valid():
        raise Refusal(f"The page sent an unusable {', '.join(given.errors)}. Reload it and try again.")
    return given.validated_data
