"""Which of the study's labels each imported name stands for."""

from collections.abc import Mapping
from difflib import get_close_matches

from annotate.imports.annotations.models import AnnotationSet, Name
from annotate.studies.models import MOST_LABELS, Label, Study
from annotate.studies.services import COLOURS, add_label
from mlcore.errors import Refusal
from mlcore.formats.legends import is_background
from mlcore.formats.sheets import UNNAMED
from mlcore.tables import column_key

LONGEST_NAME = 40
_BINARY = {f"{UNNAMED}1", f"{UNNAMED}255"}


def propose(annotations: AnnotationSet, shapes: Mapping[str, int], given: str) -> list[Name]:
    """Match by name. `given` names a binary mask.

    Only a study with no tracings yet takes its labels from the files. In any other, a strange name is more likely a
    slip than a new label.
    """
    labels = list(annotations.study.labels.values_list("name", flat=True))
    is_new_study = not annotations.study.tracings.exists()
    unnamed = {name for name, count in shapes.items() if name.startswith(UNNAMED) and count}
    binary = _BINARY | unnamed if len(unnamed) <= 1 or unnamed <= _BINARY else set()
    names = []
    for name, count in shapes.items():
        label = "background" if is_background(name) else _same(name, labels)
        if not label and given and name in binary:
            label = _same(given, labels) or given
        if not label and can_be_label(name) and (name in annotations.styles or (is_new_study and count)):
            label = name if len(labels) < MOST_LABELS else ""
        if label and label not in labels:
            labels.append(label)
        names.append(Name(name=name, shapes=count, label=label, complete=True))
    return names


def can_be_label(name: str) -> bool:
    return not name.startswith(UNNAMED) and len(name) <= LONGEST_NAME and not is_background(name)


def check_name(name: str) -> None:
    if not can_be_label(name):
        raise Refusal(
            f"A label is not the background, has at most {LONGEST_NAME} characters and does not start with #."
        )


def resembles(name: str, label: str) -> bool:
    name, label = column_key(name), column_key(label)
    return bool(label) and (label in name or bool(get_close_matches(name, [label], cutoff=0.75)))


def chosen(annotations: AnnotationSet) -> dict[str, Label]:
    """The study's labels, and unsaved ones for those that accepting would add, by their names in lower case."""
    labels = {label.name.lower(): label for label in annotations.study.labels.all()}
    for name in _wanted(annotations):
        if name.lower() not in labels:
            index = max((label.index for label in labels.values()), default=0) + 1
            order = max((label.order for label in labels.values()), default=0) + 1
            labels[name.lower()] = Label(
                name=name, index=index, order=order, colour=COLOURS[(index - 1) % len(COLOURS)]
            )
    return labels


def add_chosen(annotations: AnnotationSet) -> list[str]:
    """Add the labels that the study lacks, and give their names."""
    study: Study = annotations.study
    added = [label.name for label in chosen(annotations).values() if label.pk is None]
    for name in added:
        add_label(study=study, name=name)
    if not study.tracings.exists():
        for label in study.labels.filter(name__in=annotations.styles):
            style = annotations.styles[label.name]
            label.order = min(max(style["order"], 0), MOST_LABELS)
            label.colour = label.colour if style["colour"] is None else f"#{style['colour']:06x}"
            label.save(update_fields=["order", "colour"])
    return added


def _wanted(annotations: AnnotationSet) -> list[str]:
    """In the order of an export's own indices, so that they stay the same."""
    names = [entry["label"] for entry in annotations.names if entry["label"] and not is_background(entry["label"])]
    return sorted(names, key=lambda name: annotations.styles.get(name, {}).get("value") or MOST_LABELS)


def _same(name: str, labels: list[str]) -> str:
    """The label that differs only in case, punctuation or a plural's ending."""
    exact = [label for label in labels if label.lower() == name.lower()]
    key = column_key(name)
    alike = [label for label in labels if key and key in (column_key(label) + ending for ending in ("", "s", "e"))]
    return next(iter(exact or alike), "")
