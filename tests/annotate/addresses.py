"""Every address of the product, so that a test which walks them also covers pages that are added later."""

import re

from django.urls import URLResolver, get_resolver


def routes(patterns=None, prefix=""):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern)


def addresses(study, ids):
    """Each route, filled in with the study and with each of the ids. The API's schema is slow and holds no data."""
    return {
        "/" + re.sub(r"<int:\w+>", str(pk), re.sub(r"<slug:\w+>", study.slug, route))
        for route in routes()
        for pk in ids
        if not route.endswith("/schema/")
    }
