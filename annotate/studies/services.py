"""Setting a study up."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import Max
from django.dispatch import Signal
from django.utils.text import slugify

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.studies import protocols
from annotate.studies.models import MOST_LABELS, Label, Membership, Role, Study
from mlcore.errors import Refusal

# Okabe and Ito's colours, which people with any common colour blindness can tell apart. Cool ones come first,
# because stones are yellow and tissue is red.
COLOURS = ["#56b4e9", "#009e73", "#cc79a7", "#0072b2", "#f0e442", "#e69f00", "#d55e00", "#ffffff"]
member_left = Signal()
"""Sent with `study` and `user`, inside the transaction that removes them."""


@transaction.atomic
def create_study(*, name: str, by: User | None = None, slug: str = "", **settings: Any) -> Study:
    slug = slug or _slug(name)
    if len(name) > 120:
        raise Refusal("A study's name has at most 120 characters.")
    study, created = Study.objects.get_or_create(slug=slug, defaults={"name": name, **settings})
    if not created:
        raise Refusal(f'A study with the short name "{slug}" exists already.')
    stone = add_label(study=study, name="stone", is_stone=True)
    if study.is_radiograph:
        add_label(study=study, name="spine")
        last = add_label(study=study, name="pelvis")
    else:
        papilla = add_label(study=study, name="papilla")
        add_label(study=study, name="plaque", within=papilla)
        last = add_label(study=study, name="plug", within=papilla)
    # A stone lies in front of tissue and bone.
    stone.order = last.order + 1
    stone.save(update_fields=["order"])
    text = protocols.RADIOGRAPH_TEXT if study.is_radiograph else protocols.DEFAULT_TEXT
    protocols.revise(study=study, text=text, by=by)
    if by:
        Membership.objects.create(study=study, user=by, role=Role.ADMIN)
    audit.record("created", study, by=by, study_id=study.pk)
    study.role = Role.ADMIN
    return study


def find_study(name: str, *, create: Callable[[], str] | None = None) -> Study:
    """The study that a command's `--study` names, by its short name or its full one.

    With `create`, a missing one is made, of the modality that it gives.
    """
    if study := Study.objects.filter(slug=_slug(name)).first() or Study.objects.filter(name=name).first():
        return study
    if create:
        return create_study(name=name, modality=create())
    known = ", ".join(Study.objects.values_list("slug", flat=True)) or "none yet"
    raise Refusal(f'There is no study "{name}". Studies: {known}.')


@transaction.atomic
def add_label(
    *, study: Study, name: str, is_stone: bool = False, within: Label | None = None, by: User | None = None
) -> Label:
    _lock(study)
    last = study.labels.aggregate(index=Max("index", default=0), order=Max("order", default=0))
    if last["index"] >= MOST_LABELS:
        raise Refusal(f"A study has at most {MOST_LABELS} labels.")
    label = Label(
        study=study,
        name=name.strip(),
        index=last["index"] + 1,
        order=last["order"] + 1,
        colour=COLOURS[last["index"] % len(COLOURS)],
        is_stone=is_stone,
        within=within,
    )
    if (part := label.name.lower()) in ("papilla", "plaque", "plug") and not study.labels.filter(part=part).exists():
        label.part = part
    _check_label(label)
    label.save()
    if by:
        audit.record("added", label, by=by, study_id=study.pk)
    return label


@transaction.atomic
def change_study(*, study: Study, by: User, **settings: Any) -> None:
    if settings.get("encoder", study.encoder) != study.encoder and study.frames.exists():
        raise Refusal("The SAM model cannot change once the study has frames, because everything learnt rests on it.")
    if settings.get("modality", study.modality) != study.modality:
        raise Refusal("A study's modality cannot change, because its labels and models rest on it. Create another.")
    Study.objects.filter(pk=study.pk).update(**settings)
    study.refresh_from_db()
    audit.record("changed", study, by=by, study_id=study.pk)


@transaction.atomic
def change_label(*, label: Label, by: User, **fields: Any) -> None:
    _lock(label.study)
    for name, value in fields.items():
        setattr(label, name, value)
    _check_label(label)
    label.save()
    audit.record("changed", label, by=by, study_id=label.study_id)


@transaction.atomic
def remove_label(*, label: Label, by: User) -> None:
    _lock(label.study)
    if label.shapes.exists() or label.study.tracings.filter(revisions__complete_labels__contains=[label.pk]).exists():
        raise Refusal(f'Frames have been traced with "{label.name}", so it stays. You can rename it.')
    audit.record("removed", label, by=by, study_id=label.study_id)
    label.delete()


@transaction.atomic
def change_role(*, membership: Membership, role: Role | None, by: User) -> None:
    """No role removes the member. Their tracings stay."""
    if membership.user_id == by.pk:
        raise Refusal("Another admin must change your own role, so that the study always has an admin.")
    audit.record("changed" if role else "removed", membership, by=by, study_id=membership.study_id)
    if role != Role.ADMIN:
        # Or they could let themselves back in with a link that they had kept.
        membership.study.invitations.filter(invited_by=membership.user_id).delete()
    if role:
        membership.role = role
        membership.save()
    else:
        membership.delete()
        member_left.send(Membership, study=membership.study, user=membership.user)


def _check_label(label: Label) -> None:
    if not 0 < len(label.name) <= 40:
        raise Refusal("A label's name has 1 to 40 characters.")
    others = label.study.labels.exclude(pk=label.pk)
    if others.filter(name__iexact=label.name).exists():
        raise Refusal(f'The study has a label "{label.name}" already.')
    if label.within_id and not others.filter(pk=label.within_id).exists():
        raise Refusal("A label can lie only on another label of the same study.")


def _lock(study: Study) -> None:
    Study.objects.select_for_update(no_key=True).get(pk=study.pk)


def _slug(name: str) -> str:
    if not (slug := slugify(name)[:50]):
        raise Refusal("A study's name needs a Latin letter or a digit, from which its address is made.")
    return slug
