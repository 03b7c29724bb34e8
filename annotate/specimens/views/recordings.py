from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.cases.access import recording_for
from annotate.labs import blinding
from annotate.specimens import analyses, charts, predictions
from annotate.specimens.models import Analysis
from annotate.studies.access import visitor
from annotate.studies.models import Role


def analysis(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    recording, user = recording_for(request, pk, Role.REVIEWER, study__slug=slug), visitor(request)
    if request.method == "POST":
        analyses.analyse(recording=recording, user=user)
        return redirect("analysis", slug, pk)
    found = Analysis.objects.select_related("segmenter", "classifier").filter(recording=recording).first()
    specimens, live = analyses.specimens_in(recording), analyses.models_for(recording)
    context: dict[str, Any] = {
        "study": recording.study,
        "recording": recording,
        "patient": recording.procedure.patient,
        "specimens": specimens,
        "has_segmenter": bool(live["segmenter"]),
        "research_only": predictions.RESEARCH_ONLY,
    }
    if found:
        hidden = [each for each in specimens if found.classifier and not blinding.is_open(each, user)]
        context |= {"analysis": found, "job": analyses.job_of(found), "hidden": hidden}
        context["is_outdated"] = live != {"segmenter": found.segmenter, "classifier": found.classifier}
        if not hidden:
            context |= _shown(found)
    return render(request, "specimens/analysis.html", context)


def _shown(found: Analysis) -> dict[str, Any]:
    if found.votes is None:
        return {}
    moments = analyses.moments(found)
    largest = max(each.stone_share for each in moments)
    return {
        "appearances": analyses.appearances(moments),
        "skyline": "".join(
            f"M{each.start_ms} 0V{-0.05 - 0.95 * each.stone_share / largest:.3f}H{each.end_ms}V0z"
            for each in moments
            if each.stone_share
        ),
        "call": found.votes and found.votes[-1]["so_far"],
        "vote": charts.vote(found.votes, [each["time_ms"] / 1000 for each in found.votes], "Seconds"),
    }
