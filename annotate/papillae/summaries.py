"""Coverage of one papilla, a pole, a kidney and a patient."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from annotate.cases.models import Patient, Procedure, Side
from annotate.papillae.findings import Finding, State
from annotate.papillae.models import Pole
from mlcore.papillae.coverage import LESIONS, Burden, Coverage, burden, is_high

SIDES = (Side.RIGHT.value, Side.LEFT.value)
"""As on a radiograph: the patient's right is on the left."""


@dataclass(frozen=True)
class Figures:
    papillae: int
    plaque: Burden | None
    plug: Burden | None
    high_plaque: bool | None
    """Whether the mean reaches the study's threshold."""


@dataclass(frozen=True)
class Group:
    """Some papillae of one patient, and the smaller groups that they fall into."""

    level: str
    findings: Sequence[Finding]
    threshold: float
    procedure: Procedure | None = None
    side: str = ""
    pole: str = ""

    @property
    def patient(self) -> Patient:
        return self.findings[0].papilla.procedure.patient

    @property
    def finding(self) -> Finding | None:
        return self.findings[0] if self.level == "papilla" else None

    @property
    def state(self) -> State:
        """Measured if any papilla is, and not seen if none was."""
        if self.finding:
            return self.finding.state
        if self.measured:
            return State.MEASURED
        return State.NOT_TRACED if self.waiting else State.NOT_SEEN

    @property
    def absence(self) -> str:
        """What stands in place of a figure that is not known."""
        states = set() if self.measured else {each.state for each in self.findings}
        if State.IN_REVIEW in states:
            return str(State.IN_REVIEW.label)
        if State.TWO_PAPILLAE in states:
            return str(State.NO_FRAME.label)
        return str((State.NOT_SEEN if self.state == State.NOT_SEEN else State.NOT_TRACED).label)

    @property
    def waiting(self) -> int:
        return sum(each.state not in (State.MEASURED, State.NOT_SEEN) for each in self.findings)

    @property
    def not_seen(self) -> int:
        return sum(each.state == State.NOT_SEEN for each in self.findings)

    @property
    def counted(self) -> Sequence[Finding]:
        """Those that its figures take in. For a patient, each pole counts once, however often it was mapped."""
        return [each for each in self.findings if not each.is_repeat] if self.level == "patient" else self.findings

    @property
    def is_repeat(self) -> bool | None:
        """For a pole or a papilla, whether the patient's figures leave it out."""
        return self.findings[0].is_repeat if self.pole and self.findings else None

    @cached_property
    def measured(self) -> Figures | None:
        return self._figures([each.measured for each in self.counted if each.measured])

    @cached_property
    def estimated(self) -> Figures | None:
        """The live model's, for the papillae that have no approved tracing."""
        return self._figures([each.estimated for each in self.counted if each.estimated])

    @cached_property
    def parts(self) -> list["Group"]:
        """Both kidneys and all three poles are always there, so that one that was not seen shows as such."""
        if self.level == "patient":
            procedures = list(dict.fromkeys(each.papilla.procedure for each in self.findings))
            marked = {(each.papilla.procedure, each.papilla.side) for each in self.findings}
            return [
                kidney_of(self.findings, self.threshold, procedure, side)
                for side in SIDES
                for procedure in [each for each in procedures if (each, side) in marked] or procedures[:1]
            ]
        if self.level == "kidney":
            poles = {pole: [each for each in self.findings if each.papilla.pole == pole] for pole in Pole.values}
            return [self._part("pole", within, pole) for pole, within in poles.items()]
        return [self._part("papilla", [each], self.pole) for each in self.findings if self.level == "pole"]

    def walk(self, deepest: str = "papilla") -> Iterator["Group"]:
        yield self
        for part in self.parts if self.level != deepest else ():
            yield from part.walk(deepest)

    def _part(self, level: str, findings: Sequence[Finding], pole: str) -> "Group":
        return Group(level, findings, self.threshold, self.procedure, self.side, pole)

    def _figures(self, coverages: list[Coverage]) -> Figures | None:
        if not coverages:
            return None
        plaque, plug = (burden(coverages, lesion) for lesion in LESIONS)
        return Figures(len(coverages), plaque, plug, is_high(plaque.mean_percent, self.threshold) if plaque else None)


def kidney_of(findings: Iterable[Finding], threshold: float, procedure: Procedure, side: str) -> Group:
    within = [each for each in findings if (each.papilla.procedure_id, each.papilla.side) == (procedure.pk, side)]
    return Group("kidney", within, threshold, procedure, side)


def by_patient(findings: Iterable[Finding], threshold: float) -> list[Group]:
    """In the order of the patients' codes."""
    grouped = defaultdict(list)
    for each in findings:
        grouped[each.papilla.procedure.patient.code].append(each)
    for own in grouped.values():
        _mark_repeats(own)
    return [Group("patient", grouped[code], threshold) for code in sorted(grouped, key=str.casefold)]


def _mark_repeats(findings: Sequence[Finding]) -> None:
    """Of each pole's mappings, the one with the most measured papillae stands, or else the first.

    Papillae are numbered as they are met, so two mappings cannot be matched one by one.
    """
    measured: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)
    for each in findings:
        measured[each.papilla.side, each.papilla.pole][each.papilla.procedure_id] += bool(each.measured)
    for each in findings:
        counts = measured[each.papilla.side, each.papilla.pole]
        each.is_repeat = each.papilla.procedure_id != max(sorted(counts), key=counts.__getitem__)
