"""Scores of predicted compositions against the lab's, by specimen."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypedDict

from mlcore.evaluation.intervals import Estimate, estimate
from mlcore.examples import Call, KnownStone


class ClassScore(TypedDict):
    accuracy: Estimate | None
    """Of the likeliest class, sure or not. A class that the model left out counts as an error."""
    answered: Estimate | None
    accuracy_when_sure: Estimate | None
    commonest_class: Estimate | None
    scope_only: Estimate | None


def hits(stones: Sequence[KnownStone], calls: Sequence[Call]) -> list[bool]:
    return [call.likeliest == stone.composition for stone, call in zip(stones, calls, strict=True)]


def score(stones: Sequence[KnownStone], calls: Sequence[Call], training: Sequence[KnownStone]) -> ClassScore:
    """The baselines never see a picture: they answer the commonest training class, overall and for the scope."""
    patients = [stone.patient for stone in stones]
    right = hits(stones, calls)
    sure = [index for index, call in enumerate(calls) if call.is_sure]
    commonest = _commonest(training)
    by_scope = {
        scope: _commonest(stone for stone in training if stone.scope == scope)
        for scope in {stone.scope for stone in training if stone.scope}
    }
    scope_right = [by_scope.get(stone.scope, commonest) == stone.composition for stone in stones]
    return ClassScore(
        accuracy=estimate(right, patients),
        answered=estimate([call.is_sure for call in calls], patients),
        accuracy_when_sure=estimate([right[index] for index in sure], [patients[index] for index in sure]),
        commonest_class=estimate([stone.composition == commonest for stone in stones], patients),
        scope_only=estimate(scope_right, patients) if by_scope else None,
    )


def _commonest(stones: Iterable[KnownStone]) -> str:
    return Counter(sorted(stone.composition for stone in stones)).most_common(1)[0][0]
