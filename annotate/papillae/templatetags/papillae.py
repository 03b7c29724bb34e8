from django import template

from annotate.papillae import diagram

register = template.Library()
register.filter(diagram.calyces)


@register.filter
def still_at(playback_url: str, time_ms: int) -> str:
    """A millisecond in, so that rounding cannot land on the frame before."""
    return f"{playback_url}#t={(time_ms + 1) / 1000}"
