from django import template

from mlcore.masks import Box

register = template.Library()


@register.filter
def view_box(box: Box) -> str:
    left, top, right, bottom = box
    return f"{left} {top} {right - left} {bottom - top}"
