from django import template

register = template.Library()


@register.filter
def clock(time_ms: int) -> str:
    """As 1:05.24."""
    minutes, hundredths = divmod(time_ms // 10, 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"
