"""Template tags that every template has."""

from django import template
from django.template.defaulttags import querystring
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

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
    ("Import", "imports", Role.ADMIN),
    ("Export", "exports", Role.ADMIN),
    ("Jobs", "jobs", Role.ADMIN),
    ("Protocol", "protocol", Role.TRACER),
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


@register.simple_tag(takes_context=True)
def page_address(context: template.RequestContext, number: int, parameter: str) -> str:
    """A second list on one page names a `parameter` of its own."""
    return querystring(context, None, **{parameter or "page": number})


@register.simple_tag
def script(page: str) -> SafeString:
    return format_html('<script type="module" src="{}"></script>', static(f"built/{page}.js"))


@register.simple_tag
def styles(page: str) -> SafeString:
    return format_html('<link rel="stylesheet" href="{}">', static(f"built/{page}.css"))


@register.simple_tag
def swatch(colour: str) -> SafeString:
    """An SVG attribute carries the colour, because the content security policy forbids inline styles."""
    return format_html(
        '<svg class="swatch" viewBox="0 0 2 2" aria-hidden="true"><circle cx="1" cy="1" r="1" fill="{}"/></svg>', colour
    )
