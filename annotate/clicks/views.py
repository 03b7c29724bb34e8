from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from annotate.clicks import services
from annotate.studies.access import study_for, visitor
from annotate.studies.models import Role


@require_POST
def stock_decoder(request: HttpRequest, slug: str) -> HttpResponse:
    services.use_stock(study=study_for(request, slug, Role.ADMIN), by=visitor(request))
    messages.success(request, "Frames handed out from now on get SAM's stock decoder.")
    return redirect("models", slug)
