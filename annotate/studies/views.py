from urllib.parse import urlsplit

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotate.accounts import services as accounts
from annotate.studies import protocols, services
from annotate.studies.access import fetch, study_for, visitor
from annotate.studies.forms import LabelForm, NewStudyForm, ProtocolForm, RoleForm, StudyForm
from annotate.studies.models import Example, Role, Study
from annotate.web.forms import refusals_on


def new_study(request: HttpRequest) -> HttpResponse:
    if not visitor(request).is_superuser:
        raise PermissionDenied("Only the admin of this installation creates studies.")
    form = NewStudyForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            return redirect(services.create_study(by=visitor(request), **form.cleaned_data))
    return render(request, "studies/new.html", {"form": form})


def settings(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    # A model form writes to its instance, which must not be the study that the service compares with.
    form = StudyForm(request.POST or None, instance=Study.objects.get(pk=study.pk))
    form.fields["encoder"].disabled = study.frames.exists()
    if form.is_valid():
        with refusals_on(form):
            services.change_study(study=study, by=visitor(request), **form.cleaned_data)
            messages.success(request, "The settings are saved.")
            return redirect("settings", slug)
    return render(request, "studies/settings.html", {"study": study, "form": form})


def labels(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    forms = [LabelForm(request.POST or None, instance=label) for label in study.labels.all()]
    if request.method == "POST" and all(form.is_valid() for form in forms):
        with transaction.atomic():
            for form in forms:
                services.change_label(label=form.instance, by=visitor(request), **form.cleaned_data)
        messages.success(request, "The labels are saved.")
        return redirect("labels", slug)
    return render(request, "studies/labels.html", {"study": study, "forms": forms})


@require_POST
def add_label(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    services.add_label(study=study, name=request.POST.get("name", ""), by=visitor(request))
    return redirect("labels", slug)


@require_POST
def remove_label(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    label = get_object_or_404(study_for(request, slug, Role.ADMIN).labels, pk=pk)
    services.remove_label(label=label, by=visitor(request))
    return redirect("labels", slug)


@never_cache
def people(request: HttpRequest, slug: str) -> HttpResponse:
    study, form = study_for(request, slug, Role.ADMIN), RoleForm(request.POST or None)
    context: dict[str, object] = {
        "study": study,
        "form": form,
        "roles": Role.choices,
        "memberships": study.memberships.select_related("user").order_by("-role", "user__username"),
        "invitations": study.invitations.filter(expires_at__gt=timezone.now()).order_by("pk"),
    }
    if form.is_valid():
        role = form.cleaned_data["role"]
        context |= _link(request, accounts.invite(study=study, role=role, by=visitor(request)))
        context["link_name"] = f"Link for one {role.label.lower()}"
    return render(request, "studies/people.html", context)


@require_POST
def member(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    membership = get_object_or_404(study_for(request, slug, Role.ADMIN).memberships, pk=pk)
    if (form := RoleForm(request.POST)).is_valid():
        role = None if "remove" in request.POST else form.cleaned_data["role"]
        services.change_role(membership=membership, role=role, by=visitor(request))
        change = f"is now among the {role.label.lower()}s" if role else "is no longer a member"
        messages.success(request, f"{membership.user.username} {change}.")
    return redirect("people", slug)


@require_POST
@never_cache
def password_link(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    user = get_object_or_404(study.memberships, pk=pk).user
    link = _link(request, accounts.reset_link(user, by=visitor(request)))
    return render(request, "studies/password_link.html", {"study": study, "member": user, **link})


def _link(request: HttpRequest, path: str) -> dict[str, object]:
    link = request.build_absolute_uri(path)
    return {"link": link, "is_local": urlsplit(link).hostname in ("localhost", "127.0.0.1", "::1")}


@require_POST
def revoke_invitation(request: HttpRequest, slug: str, pk: int) -> HttpResponse:
    accounts.revoke(study_for(request, slug, Role.ADMIN).invitations.filter(pk=pk), by=visitor(request))
    return redirect("people", slug)


def protocol(request: HttpRequest, slug: str, version: int | None = None, template: str = "protocol") -> HttpResponse:
    study = study_for(request, slug, Role.TRACER)
    shown = get_object_or_404(study.protocols, version=version) if version else study.protocols.latest()
    versions = study.protocols.select_related("author").defer("text").order_by("-version")
    context = {"study": study, "protocol": shown, "text": protocols.as_html(shown), "versions": versions}
    return render(request, f"studies/{template}.html", context)


def edit_protocol(request: HttpRequest, slug: str) -> HttpResponse:
    study = study_for(request, slug, Role.ADMIN)
    form = ProtocolForm(request.POST or None, request.FILES or None, protocol=study.protocols.latest())
    if form.is_valid():
        with refusals_on(form):
            protocols.revise(study=study, by=visitor(request), **form.cleaned_data)
            return redirect("protocol", slug)
    return render(request, "studies/edit_protocol.html", {"study": study, "form": form})


def example(request: HttpRequest, pk: int) -> FileResponse:
    return FileResponse(fetch(request, Example.objects.all(), Role.TRACER, pk=pk).picture.open())
