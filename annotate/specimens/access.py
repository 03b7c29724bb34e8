"""Everything here needs the reviewer's role: tracers see neither lab results nor predictions of composition."""

from django.http import Http404, HttpRequest

from annotate.cases.access import recording_for
from annotate.cases.models import Specimen
from annotate.labs import blinding
from annotate.specimens import analyses
from annotate.specimens.models import Analysis
from annotate.studies.access import fetch, visitor
from annotate.studies.models import Role


def specimen_for(request: HttpRequest, pk: int) -> Specimen:
    rows = Specimen.objects.select_related("procedure__patient__study")
    return fetch(request, rows, Role.REVIEWER, via="procedure__patient__study", pk=pk)


def analysis_for(request: HttpRequest, pk: int) -> Analysis:
    """A recording's analysis. One that names a composition is an answer for each specimen that it may show."""
    recording = recording_for(request, pk, Role.REVIEWER)
    if not (analysis := Analysis.objects.filter(recording=recording).first()):
        raise Http404
    if analysis.classifier_id:
        blinding.require_open(analyses.specimens_in(recording), visitor(request))
    return analysis
