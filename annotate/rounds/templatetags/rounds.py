from django import template
from django.db.models import Count, Q
from django.utils.html import format_html
from django.utils.safestring import SafeString

from annotate.learning.services import current_strategy, live_model
from annotate.rounds import candidates, services
from annotate.studies.models import Study
from mlcore import recipes, selection
from mlcore.masks import Box

register = template.Library()
_ROUNDS_LISTED = 8


@register.inclusion_tag("rounds/card.html")
def rounds_card(study: Study) -> dict[str, object]:
    counts = {"size": Count("assignments"), "finished": Count("assignments", filter=Q(assignments__done=True))}
    rounds = study.rounds.select_related("model").annotate(**counts).order_by("-number")[:_ROUNDS_LISTED]
    return {
        "study": study,
        "rounds": [(each, selection.STRATEGIES.get(each.strategy)) for each in rounds],
        "first": study.assignments.filter(rank=candidates.STARTING_RANK).aggregate(
            size=Count("pk"), finished=Count("pk", filter=Q(done=True))
        ),
        "strategies": selection.STRATEGIES,
        "current": current_strategy(study.pk),
        "has_segmenter": bool(live_model(study.pk)),
        "has_classifier": bool(live_model(study.pk, recipes.COMPOSITION)),
        "disputed": services.disputes(study).count(),
    }


@register.filter
def placed(box: Box) -> SafeString:
    left, top, right, bottom = box
    return format_html('x="{}" y="{}" width="{}" height="{}"', left, top, right - left, bottom - top)
