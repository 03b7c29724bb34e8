from django.http import HttpRequest

from annotate.papillae.models import Papilla
from annotate.studies.access import fetch
from annotate.studies.models import Role


def papilla_for(request: HttpRequest, pk: int, **lookup: object) -> Papilla:
    """Any member marks and grades papillae. Coverage needs a reviewer, since tracers are blind to each other."""
    rows = Papilla.objects.select_related("procedure__patient__study")
    return fetch(request, rows, Role.TRACER, via="procedure__patient__study", pk=pk, **lookup)
