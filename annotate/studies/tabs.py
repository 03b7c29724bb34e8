"""The tabs above a study's pages."""

from django import template
from django.urls import reverse

from annotate.studies.models import Role, Study

register = template.Library()

_TABS = [
    ("Overview", "study", Role.TRACER),
    ("Trace", "trace", Role.TRACER),
    ("Review", "review", Role.REVIEWER),
    ("Frames", "frames", Role.TRACER),
    ("Patients", "patients", Role.TRACER),
    ("Papillae", "papillae", Role.TRACER),
    ("Specimens", "specimens", Role.REVIEWER),
    ("Lab results", "labs", Role.REVIEWER),
    ("Models", "models", Role.REVIEWER),
    ("Protocol", "protocol", Role.TRACER),
    ("Import", "imports", Role.ADMIN),
    ("Export", "exports", Role.ADMIN),
    ("Jobs", "jobs", Role.ADMIN),
    ("People", "people", Role.ADMIN),
    ("Settings", "settings", Role.ADMIN),
]


@register.simple_tag(takes_context=True)
def study_tabs(context: template.RequestContext, study: Study) -> list[dict[str, object]]:
    """The tabs that the visitor's role opens. The current one has the longest address that the page lies under."""
    links = {title: reverse(name, args=[study.slug]) for title, name, role in _TABS if study.role >= role}
    if study.is_radiograph:
        del links["Papillae"]
    current = max((url for url in links.values() if context.request.path.startswith(url)), key=len, default="")
    return [{"title": title, "url": url, "current": url == current} for title, url in links.items()]
