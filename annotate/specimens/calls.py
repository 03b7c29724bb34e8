"""Recording and waiving visual calls."""

from functools import lru_cache

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.cases.models import Specimen
from annotate.labs import blinding
from annotate.labs.models import Disclosure
from annotate.specimens.models import VisualCall
from annotate.studies.models import Study
from mlcore.errors import Refusal
from mlcore.labs.daudon import parse_types
from mlcore.labs.reports import parse_report
from mlcore.labs.rules import GROUPINGS, ClassRule


def classes_of(study: Study) -> list[str]:
    """All that the rule can give: a list of those that the study holds would be a hint."""
    return list(GROUPINGS[study.class_grouping].classes)


def specimens_of(study: Study) -> QuerySet[Specimen]:
    return Specimen.objects.filter(procedure__patient__study=study)


def hidden_from(study: Study, user: User) -> QuerySet[Specimen]:
    return specimens_of(study).filter(~Exists(blinding.open_to(user).filter(specimen=OuterRef("pk"))))


@transaction.atomic
def record_call(*, specimen: Specimen, user: User, composition: str, daudon: str = "") -> VisualCall:
    """A call is final, because making it shows the answers."""
    study = specimen.procedure.patient.study
    if composition not in classes_of(study):
        raise Refusal(f"Choose one of the study's classes: {', '.join(classes_of(study))}.")
    codes = list(dict.fromkeys(each.code for each in parse_types(daudon, "whole")))
    Specimen.objects.select_for_update(no_key=True).get(pk=specimen.pk)
    if specimen.visual_calls.filter(user=user).exists():
        raise Refusal("You have already made your call on this specimen, and a call cannot be changed.")
    call = specimen.visual_calls.create(user=user, composition=composition, daudon=codes)
    blinding.disclose([specimen.pk], user, Disclosure.Reason.CALLED)
    audit.record("made a visual call", call, by=user, study_id=study.pk)
    return VisualCall.objects.with_blindness().get(pk=call.pk)


@transaction.atomic
def waive(*, specimen: Specimen, user: User) -> None:
    if blinding.disclose([specimen.pk], user, Disclosure.Reason.WAIVED):
        audit.record("waived the visual call", specimen, by=user, study_id=specimen.procedure.patient.study_id)


@transaction.atomic
def waive_all(*, study: Study, user: User) -> int:
    """For someone who makes no calls. Specimens that arrive later start hidden again."""
    hidden = hidden_from(study, user).values_list("pk", flat=True)
    if count := blinding.disclose(hidden, user, Disclosure.Reason.WAIVED):
        audit.record("waived all visual calls", study, by=user, study_id=study.pk)
    return count


@lru_cache(maxsize=512)
def regrouped(composition: str, grouping: str) -> str | None:
    """A call's class under today's grouping: whewellite is CaOx, but CaOx is no one mineral."""
    return ClassRule(grouping).classify(parse_report(composition)).name
