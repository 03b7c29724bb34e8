"""A study's labels, as coverage reads them."""

from collections.abc import Iterable

from annotate.studies.models import Label
from mlcore.papillae.coverage import LESIONS, Scheme


def scheme_of(labels: Iterable[Label]) -> Scheme | None:
    """None for a study that has no papilla label."""
    stack = sorted(labels, key=lambda label: (label.order, label.index))
    parts = {label.part: label.pk for label in stack}
    if "papilla" not in parts:
        return None
    return Scheme(
        papilla=parts["papilla"],
        lesions={lesion: parts[lesion] for lesion in LESIONS if lesion in parts},
        on_papilla=[label.pk for label in stack if label.part in LESIONS or label.within_id == parts["papilla"]],
        stack=[label.pk for label in stack],
    )
