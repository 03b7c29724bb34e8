"""Template tags that every template has."""

import re

from django import template
from django.template.defaulttags import querystring
from django.templatetags.static import static
from django.utils.html import format_html
from django.utils.safestring import SafeString

register = template.Library()

_SHARE = re.compile(r"(balanced |weighted |mean )?(accuracy|agreement|precision|recall|sensitivity)(?!.* Dice$)", re.I)


@register.filter
def figure(value: float | None, measure: str, places: int = 3) -> str:
    """A score, written as its measure's title calls for: a share as 87.5%, clicks as 2.40, and the rest as 0.875."""
    if not isinstance(value, int | float):
        return ""
    if _SHARE.match(measure):
        return f"{value:.{places - 2}%}"
    return f"{value:z.{2 if measure.startswith('clicks') else places}f}"


@register.filter
def rough_figure(value: float | None, measure: str) -> str:
    return figure(value, measure, places=2)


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
