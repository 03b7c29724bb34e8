"""Setting a study up."""

from django.db import transaction
from django.db.models import Max
from django.utils.text import slugify

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.studies.models import MOST_LABELS, Label, Membership, Protocol, Role, Study
from mlcore.errors import Refusal

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
COLOURS = ["#f0e442", "#56b4e9", "#009e73", "#cc79a7", "#e69f00", "#0072b2", "#d55e00", "#ffffff"]
DEFAULT_PROTOCOL = """\
- Trace every object of every label that you can see in the frame.
- **Stone:** follow the visible edge. Leave out the laser fibre, basket, bubbles and dust.
- **Papilla:** trace the whole papilla, including what lies under its plaques and plugs.
- **Plaque** is white and lies under the surface. A **plug** is yellow and stands out of a duct.
- Use *Nothing here* when the view is clear and holds none of these. Use *Unusable* when you cannot tell.
"""


@transaction.atomic
def create_study(*, name: str, by: User | None = None, slug: str = "", synthetic: bool = False) -> Study:
    slug = slug or _slug(name)
    if len(name) > 120:
        raise Refusal("A study's name has at most 120 characters.")
    study, created = Study.objects.get_or_create(slug=slug, defaults={"name": name, "synthetic": synthetic})
    if not created:
        raise Refusal(f'A study with the short name "{slug}" exists already.')
    stone = add_label(study=study, name="stone", is_stone=True)
    papilla = add_label(study=study, name="papilla")
    add_label(study=study, name="plaque", within=papilla)
    plug = add_label(study=study, name="plug", within=papilla)
    # A stone lies in front of the tissue.
    stone.order = plug.order + 1
    stone.save(update_fields=["order"])
    revise_protocol(study=study, text=DEFAULT_PROTOCOL, by=by)
    if by:
        Membership.objects.create(study=study, user=by, role=Role.ADMIN)
    audit.record("created", study, by=by, study_id=study.pk)
    study.role = Role.ADMIN
    return study


def find_study(name: str, *, create: bool = False) -> Study:
    """The study that a command's `--study` names, by its short name or its full one."""
    if study := Study.objects.filter(slug=_slug(name)).first() or Study.objects.filter(name=name).first():
        return study
    if create:
        return create_study(name=name)
    known = ", ".join(Study.objects.values_list("slug", flat=True)) or "none yet"
    raise Refusal(f'There is no study "{name}". Studies: {known}.')


@transaction.atomic
def add_label(*, study: Study, name: str, is_stone: bool = False, within: Label | None = None) -> Label:
    _lock(study)
    name = name.strip()
    if not 0 < len(name) <= 40:
        raise Refusal("A label's name has 1 to 40 characters.")
    if study.labels.filter(name__iexact=name).exists():
        raise Refusal(f'The study has a label "{name}" already.')
    last = study.labels.aggregate(index=Max("index", default=0), order=Max("order", default=0))
    if last["index"] >= MOST_LABELS:
        raise Refusal(f"A study has at most {MOST_LABELS} labels.")
    return study.labels.create(
        name=name,
        index=last["index"] + 1,
        order=last["order"] + 1,
        colour=COLOURS[last["index"] % len(COLOURS)],
        is_stone=is_stone,
        within=within,
    )


@transaction.atomic
def revise_protocol(*, study: Study, text: str, by: User | None) -> Protocol:
    _lock(study)
    current = study.protocols.order_by("version").last()
    if current and current.text == text:
        return current
    return study.protocols.create(version=current.version + 1 if current else 1, text=text, author=by)


def _lock(study: Study) -> None:
    Study.objects.select_for_update(no_key=True).get(pk=study.pk)


def _slug(name: str) -> str:
    if not (slug := slugify(name)[:50]):
        raise Refusal("A study's name needs a Latin letter or a digit, from which its address is made.")
    return slug
