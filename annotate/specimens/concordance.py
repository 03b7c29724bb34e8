"""How often the urologist, the model and the lab agree."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, TextIO

from django.db.models.fields.json import KT

from annotate.accounts.models import User
from annotate.labs import blinding
from annotate.labs.case_columns import Cases
from annotate.labs.classes import specimen_classes
from annotate.learning.results.composition import BASELINES
from annotate.specimens.calls import regrouped, specimens_of
from annotate.specimens.models import SpecimenPrediction, VisualCall
from annotate.studies.models import Study
from mlcore.evaluation import agreement, classes
from mlcore.evaluation.intervals import estimate
from mlcore.examples import Call, KnownStone
from mlcore.tables import write_csv

_PLACE = ("patient", "procedure", "specimen")
_ANSWERS = ("urologist", "blind call", "called types", "model (research output)", "lab", "lab types")


class BlindCall(NamedTuple):
    username: str
    name: str
    """Its class under today's rule."""
    daudon: list[str]


@dataclass(slots=True)
class Case:
    """One specimen's answers. A study may have many thousands, so it holds no rows."""

    specimen_id: int
    procedure: int
    patient: int
    is_open: bool
    lab: str | None = None
    lab_types: Sequence[str] = ()
    calls: list[BlindCall] = field(default_factory=list)
    prediction_id: int | None = None
    model: str | None = None
    baselines: Mapping[str, str | None] = field(default_factory=dict)
    """Like `model`, each is the likeliest class."""


def cases_of(study: Study, user: User) -> tuple[list[Case], dict[str, int]]:
    """The specimens with a call or a prediction that counts, and how many answers do not count, by cause."""
    within = {"specimen__procedure__patient__study": study}
    visible, results = set(blinding.open_to(user)), specimen_classes(study)
    left_out = Counter(calls_not_blind=0, calls_outside_the_rule=0)
    calls, called = defaultdict(list), set()
    made: Any = VisualCall.objects.with_blindness().filter(**within)
    for pk, username, said, daudon, blind in made.values_list(
        "specimen", "user__username", "composition", "daudon", "blind"
    ):
        called.add(pk)
        if blind and (name := regrouped(said, study.class_grouping)):
            calls[pk].append(BlindCall(username, name, daudon))
        else:
            left_out["calls_outside_the_rule" if blind else "calls_not_blind"] += 1

    predicted = SpecimenPrediction.objects.with_exposure().filter(
        **within, model__snapshot__class_grouping=study.class_grouping
    )
    likeliest = [KT("call__likeliest"), *(KT(f"baselines__{name}__likeliest") for name in BASELINES)]
    counted, seen, missed = {}, set(), set()
    # The newest prediction that counts wins, so one made before a retrain took the patient in still stands.
    for prediction, pk, is_seen, model, *rivals in predicted.order_by("pk").values_list(
        "pk", "specimen", "seen", *likeliest
    ):
        if pk not in results and pk not in called:
            continue
        if not model:
            missed.add(pk)
        elif is_seen:
            seen.add(pk)
        elif any(rivals):
            counted[pk] = prediction, model, dict(zip(BASELINES, rivals, strict=True))
    left_out["specimens_seen_by_the_model"] = len(seen - counted.keys())
    left_out["specimens_with_no_stone_found"] = len(missed - seen - counted.keys())

    cases = []
    in_order = specimens_of(study).order_by("procedure__patient__code", "pk")
    for pk, procedure, patient in in_order.values_list("pk", "procedure", "procedure__patient"):
        if pk in calls or pk in counted:
            cases.append(case := Case(pk, procedure, patient, pk in visible, calls=calls[pk]))
            if pk in counted:
                case.prediction_id, case.model, case.baselines = counted[pk]
            if result := results.get(pk):
                case.lab, case.lab_types = result.name, [each.code for each in result.composition.types]
    return cases, dict(left_out)


def write_table(target: TextIO, study: Study, user: User) -> None:
    """The specimens that are open to this person: a row for each blind call, or one if there is none."""
    cases = [case for case in cases_of(study, user)[0] if case.is_open]
    names = Cases(study, source_names=False)
    rows = (
        [
            *map(names.describe(case.procedure, case.specimen_id).get, _PLACE),
            *(call.username, call.name, " + ".join(call.daudon)),
            *(case.model, case.lab, " + ".join(case.lab_types)),
        ]
        for case in cases
        for call in case.calls or [BlindCall("", "", [])]
    )
    write_csv(target, _PLACE + _ANSWERS, rows)


def figures(cases: Sequence[Case]) -> dict[str, Any]:
    called = [(case, call) for case in cases for call in case.calls]
    confirmed = [(case, call) for case, call in called if case.lab]
    modelled = [case for case in cases if case.lab and case.model]
    threefold = [(case, call) for case, call in confirmed if case.model]
    by_person = defaultdict(list)
    for case, call in confirmed:
        by_person[call.username].append((case.lab, call.name, case))
    typed = [(case, call) for case, call in called if call.daudon and case.lab_types]
    return {
        "urologist_lab": _agree([row for rows in by_person.values() for row in rows]),
        "model_lab": _agree([(case.lab, case.model, case) for case in modelled]),
        "urologist_model": _agree([(case.model, call.name, case) for case, call in called if case.model]),
        "model_against_baselines": _against_baselines(modelled),
        "same_stones": {
            "urologist_lab": _agree([(case.lab, call.name, case) for case, call in threefold]),
            "model_against_baselines": _against_baselines([case for case, _ in threefold]),
        },
        "by_urologist": {name: _agree(rows) for name, rows in sorted(by_person.items())},
        "daudon": estimate(
            [any(code in case.lab_types for code in call.daudon) for case, call in typed],
            [case.patient for case, _ in typed],
        ),
    }


def _agree(rows: Sequence[tuple[Any, Any, Case]]) -> agreement.Agreement | None:
    """Without its table by class, if that would betray a specimen that is hidden from the reader."""
    if not rows:
        return None
    first, second, cases = zip(*rows, strict=True)
    found = agreement.between(first, second, [case.patient for case in cases])
    hidden = {case.specimen_id: str(case.lab or case.model) for case in cases if not case.is_open}
    return blinding.without_classes(found) if blinding.would_betray(hidden.values()) else found


def _against_baselines(cases: Sequence[Case]) -> dict[str, Any]:
    """Accuracy alone: these predictions come from several models, whose chances cannot be ranked together."""
    stones = [KnownStone([], str(case.lab), case.patient) for case in cases]
    as_call = cache(lambda name: Call(name, 1, True))

    def report(calls: list[Call]) -> dict[str, Any] | None:
        accuracy = estimate(classes.hits(stones, calls), [case.patient for case in cases])
        return accuracy and {"accuracy": accuracy}

    own, rivals = [as_call(case.model) for case in cases], {}
    for name in BASELINES:
        if any(case.baselines[name] for case in cases):
            # A model from before any scope was named has no such baseline, and it would have been the commonest class.
            theirs = [as_call(case.baselines[name] or case.baselines["commonest_class"]) for case in cases]
            lead, is_beaten = classes.contest(stones, own, theirs)
            rivals[name] = {"report": report(theirs), "lead": lead, "is_beaten": is_beaten}
    return {"model": report(own), "baselines": rivals}
