"""A classifier's scores, as one person may see them."""

from collections import defaultdict
from collections.abc import Iterable

from annotate.accounts.models import User
from annotate.cases.models import Patient
from annotate.labs.blinding import open_to, without_classes, would_betray
from annotate.learning.models import ModelVersion, SnapshotSpecimen


def withhold_tables(versions: Iterable[ModelVersion], user: User) -> None:
    """Empty the classifiers' tables that would betray a specimen to this person. Do not save them afterwards."""
    classifiers = {each.snapshot_id: each for each in versions if each.task == ModelVersion.Task.COMPOSITION}
    rows = SnapshotSpecimen.objects.filter(snapshot__in=classifiers).exclude(result__specimen__in=open_to(user))
    hidden = defaultdict(list)
    for snapshot, split, name in rows.exclude(split=Patient.Split.TRAIN).values_list(
        "snapshot", "split", "composition"
    ):
        hidden[snapshot, split].append(name)
    for (snapshot, split), names in hidden.items():
        if would_betray(names):
            classifiers[snapshot].scores[split] = without_classes(classifiers[snapshot].scores[split])
