"""How often the urologist, the model and the lab agree."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from annotate.accounts.models import User
from annotate.cases.models import Specimen
from annotate.labs import blinding
from annotate.labs.classes import specimen_classes
from annotate.specimens.calls import regrouped
from annotate.specimens.models import SpecimenPrediction, VisualCall
from annotate.specimens.predictions import worth_predicting
from annotate.studies.models import Study
from mlcore.evaluation import agreement, classes
from mlcore.evaluation.intervals import estimate
from mlcore.examples import Call, KnownStone


@dataclass
class Case:
    specimen: Specimen
    lab: str | None = None
    lab_types: set[str] = field(default_factory=set)
    prediction: SpecimenPrediction | None = None
    is_open: bool = False
    calls: list[tuple[VisualCall, str]] = field(default_factory=list)
    """The blind ones, each with its class under today's rule."""

    @property
    def patient(self) -> int:
        return self.specimen.procedure.patient_id

    @property
    def model(self) -> str | None:
        return self.prediction.call["likeliest"] if self.prediction and self.prediction.call else None


def cases_of(study: Study, user: User) -> tuple[list[Case], dict[str, int]]:
    """The specimens with an answer that counts, and how many answers do not count, by cause."""
    specimens = worth_predicting(study).select_related("procedure__patient").order_by("procedure__patient__code", "pk")
    visible = set(blinding.open_to(user))
    cases = {specimen.pk: Case(specimen, is_open=specimen.pk in visible) for specimen in specimens}
    for pk, lab in specimen_classes(study).items():
        if case := cases.get(pk):
            case.lab, case.lab_types = lab.name, {each.code for each in lab.composition.types}
    left_out = {"calls_not_blind": 0, "calls_outside_the_rule": 0}
    call: Any
    for call in VisualCall.objects.with_blindness().filter(specimen__in=cases).select_related("user"):
        if call.blind and (name := regrouped(call.composition, study.class_grouping)):
            cases[call.specimen_id].calls.append((call, name))
        else:
            left_out["calls_outside_the_rule" if call.blind else "calls_not_blind"] += 1
    predicted = SpecimenPrediction.objects.with_exposure().filter(
        specimen__in=cases, model__snapshot__class_grouping=study.class_grouping
    )
    prediction: Any
    seen, missed = set(), set()
    # The newest prediction that counts wins, so one made before a retrain took the patient in still stands.
    for prediction in predicted.select_related("model").defer("sights", "descriptor", "model__scores").order_by("pk"):
        if not prediction.call:
            missed.add(prediction.specimen_id)
        elif prediction.seen:
            seen.add(prediction.specimen_id)
        elif prediction.baselines:
            cases[prediction.specimen_id].prediction = prediction
    left_out["specimens_seen_by_the_model"] = sum(not cases[pk].prediction for pk in seen)
    left_out["specimens_with_no_stone_found"] = sum(not cases[pk].prediction for pk in missed - seen)
    return list(cases.values()), left_out


def figures(cases: Sequence[Case]) -> dict[str, Any]:
    called = [(case, call, name) for case in cases for call, name in case.calls]
    confirmed = [(case, call, name) for case, call, name in called if case.lab]
    modelled = [case for case in cases if case.lab and case.model]
    threefold = [(case, name) for case, _, name in confirmed if case.model]
    by_person = defaultdict(list)
    for case, call, name in confirmed:
        by_person[call.user.username].append((case.lab, name, case))
    typed = [(case, call) for case, call, _ in called if call.daudon and case.lab_types]
    return {
        "urologist_lab": _agree([row for rows in by_person.values() for row in rows]),
        "model_lab": _agree([(case.lab, case.model, case) for case in modelled]),
        "urologist_model": _agree([(case.model, name, case) for case, _, name in called if case.model]),
        "model_against_baselines": _against_baselines(modelled),
        "same_stones": {
            "urologist_lab": _agree([(case.lab, name, case) for case, name in threefold]),
            "model_against_baselines": _against_baselines([case for case, _ in threefold]),
        },
        "by_urologist": {name: _agree(rows) for name, rows in sorted(by_person.items())},
        "daudon": estimate(
            [bool(case.lab_types & set(call.daudon)) for case, call in typed], [case.patient for case, _ in typed]
        ),
    }


def _agree(rows: Sequence[tuple[Any, Any, Case]]) -> agreement.Agreement | None:
    if not rows:
        return None
    first, second, cases = zip(*rows, strict=True)
    return _discreet(agreement.between(first, second, [case.patient for case in cases]), cases)


def _discreet(found: Any, cases: Sequence[Case]) -> Any:
    """Without its tables by class, if they would betray a specimen that is hidden from the reader."""
    hidden = {case.specimen.pk: str(case.lab or case.model) for case in cases if not case.is_open}
    return blinding.without_classes(found) if blinding.would_betray(hidden.values()) else found


def _against_baselines(cases: Sequence[Case]) -> classes.Level:
    stones = [KnownStone([], str(case.lab), case.patient, case.specimen.procedure.scope) for case in cases]
    stored: dict[int, Any] = {id(stone): case.prediction for stone, case in zip(stones, cases, strict=True)}

    def baseline(name: str) -> classes.Caller:
        def call(stone: KnownStone) -> Call:
            theirs = stored[id(stone)].baselines
            # A model from before any scope was named has no such baseline, and it would have been the commonest class.
            return Call(**theirs.get(name, theirs["commonest_class"]))

        return call

    names = dict.fromkeys(name for prediction in stored.values() for name in prediction.baselines)
    levels = classes.assess(stones, lambda stone: Call(**stored[id(stone)].call), {n: baseline(n) for n in names})
    return _discreet(levels["specimen"], cases)
