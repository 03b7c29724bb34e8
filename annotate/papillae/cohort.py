"""Patients' coverage beside their stones' composition, as far as the visitor may see lab results."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median, quantiles

from django.db.models import Exists, OuterRef, QuerySet
from django.urls import reverse

from annotate.accounts.models import User
from annotate.cases.models import Patient
from annotate.labs import blinding
from annotate.labs.classes import class_rule, classify, current_results
from annotate.labs.models import LabResult
from annotate.papillae import findings, summaries
from annotate.papillae.models import Papilla
from annotate.papillae.summaries import Group
from annotate.studies.models import Study
from annotate.web.charts import Chart, Point, Series
from mlcore.papillae.coverage import Burden

NO_CLASS, SEVERAL = "no class", "several classes"


@dataclass(frozen=True)
class Stone:
    """What the lab says of a patient's stones. Both texts are empty while it is hidden."""

    name: str = ""
    composition: str = ""
    is_hidden: bool = False


@dataclass(frozen=True)
class Spread:
    """Of the patients' means, in percent."""

    patients: int
    median: float
    quartiles: tuple[float, float] | None


@dataclass(frozen=True)
class StoneClass:
    name: str
    patients: list[Group]

    def burdens(self, lesion: str) -> list[tuple[Group, Burden]]:
        return [(each, found) for each in self.patients if (found := getattr(each.measured, lesion))]

    @property
    def plaque(self) -> Spread | None:
        return self._spread("plaque")

    @property
    def plug(self) -> Spread | None:
        return self._spread("plug")

    @property
    def high_plaque(self) -> int:
        return sum(bool(each.measured and each.measured.high_plaque) for each in self.patients)

    def _spread(self, lesion: str) -> Spread | None:
        if not (means := [found.mean_percent for _, found in self.burdens(lesion)]):
            return None
        cuts = quantiles(means, method="inclusive") if len(means) > 3 else None
        return Spread(len(means), median(means), (cuts[0], cuts[2]) if cuts else None)


def mapped(study: Study) -> QuerySet[Patient]:
    return study.patients.filter(Exists(Papilla.objects.filter(procedure__patient=OuterRef("pk"))))


def patients_of(study: Study, among: Iterable[Patient] | None = None) -> list[Group]:
    """Those with a marked papilla."""
    papillae = Papilla.objects.filter(procedure__patient__study=study)
    if among is not None:
        papillae = papillae.filter(procedure__patient__in=among)
    return summaries.by_patient(findings.of(study, papillae), study.high_plaque_percent)


def stones_of(study: Study, patients: Sequence[Group], user: User) -> dict[int, Stone]:
    """By patient, for those with a lab result. One specimen that the user has yet to call hides them all."""
    results = current_results(study).filter(specimen__procedure__patient__in=[each.patient for each in patients])
    rule, visible, grouped = class_rule(study), set(blinding.open_to(user)), defaultdict(list)
    for patient, specimen, parts in results.order_by("specimen").values_list(
        "specimen__procedure__patient", "specimen", "parts"
    ):
        grouped[patient].append(LabResult(parts=parts).composition if specimen in visible else None)
    stones = {}
    for patient, found in grouped.items():
        if len(shown := [each for each in found if each is not None]) < len(found):
            stones[patient] = Stone(is_hidden=True)
        else:
            names = {classify(rule, each).name or NO_CLASS for each in shown}
            text = " | ".join(dict.fromkeys(each.text() for each in shown))
            stones[patient] = Stone(names.pop() if len(names) == 1 else SEVERAL, text)
    return stones


def classes(patients: Sequence[Group], stones: dict[int, Stone]) -> list[StoneClass]:
    """Hidden results stay out of these too, since a class's figures would give a patient's away."""
    grouped = defaultdict(list)
    for each in patients:
        if each.measured and (name := stones.get(each.patient.pk, Stone()).name):
            grouped[name].append(each)
    order = sorted(grouped, key=lambda name: (name in (NO_CLASS, SEVERAL), name))
    return [StoneClass(name, grouped[name]) for name in order]


def chart(study: Study, stone_classes: Sequence[StoneClass], lesion: str) -> Chart:
    """A dot for each patient, spread sideways within their class so that equal figures stay apart."""
    dots = []
    for place, stone_class in enumerate(stone_classes):
        burdens = stone_class.burdens(lesion)
        step = min(0.08, 0.6 / max(len(burdens), 1))
        for turn, (each, found) in enumerate(burdens):
            url = reverse("papilla-report", args=[study.slug, each.patient.pk])
            across = place + step * (turn - (len(burdens) - 1) / 2)
            dots.append(Point(round(across, 4), round(found.mean_percent, 3), note=each.patient.code, url=url))
    series = [Series("Patient's mean", dots)]
    if lesion == "plaque" and dots:
        ends = [Point(x, study.high_plaque_percent) for x in (-0.5, len(stone_classes) - 0.5)]
        series.append(Series("High-plaque threshold", ends, dashed=True))
    names = [each.name for each in stone_classes]
    title = f"{lesion.capitalize()} coverage (%)"
    return Chart(f"{title} by stone composition", "Lab composition", title, series, "scatter", (0, None), names)
