"""What a study's retrain trains, and when one starts by itself."""

from contextlib import suppress
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import F

from annotate.accounts import audit
from annotate.accounts.models import User
from annotate.learning import services
from annotate.learning.models import TrainingPolicy
from annotate.review.models import Review
from annotate.studies.models import Study
from mlcore import recipes
from mlcore.errors import Refusal

MOST_APPROVALS = 100_000


def policy_of(study: Study) -> TrainingPolicy:
    return TrainingPolicy.objects.filter(study=study).first() or TrainingPolicy(study=study)


def default_recipes(study: Study) -> dict[str, dict[str, Any]]:
    """Each task's recipe, with the settings that were chosen for it."""
    chosen = policy_of(study).recipes
    usual = recipes.RADIOGRAPH_DEFAULTS if study.is_radiograph else recipes.DEFAULTS
    return dict(chosen.get(recipes.recipe(name).task, (name, {})) for name in usual)


def use_by_default(*, study: Study, recipe: str, settings: dict[str, Any], by: User | None) -> None:
    """Call under `lock_models`."""
    chosen = policy_of(study).recipes | {recipes.recipe(recipe).task: (recipe, settings)}
    policy, _ = TrainingPolicy.objects.update_or_create(study=study, defaults={"recipes": chosen})
    audit.record("changed a default recipe", policy, by=by, study_id=study.pk)


@transaction.atomic
def retrain_every(*, study: Study, every: int, by: User | None) -> TrainingPolicy:
    """Retrain whenever this many more frames are approved; never, with 0."""
    if not 0 <= every <= MOST_APPROVALS:
        raise Refusal(f"The number of approvals must be from 1 to {MOST_APPROVALS:,}, or 0 for never.")
    changes = {"every": every} if every else {"every": 0, "approvals": 0}
    policy, _ = TrainingPolicy.objects.update_or_create(study=study, defaults=changes)
    audit.record("changed automatic retraining", policy, by=by, study_id=study.pk)
    retrain_if_due(study)
    return policy


def after_review(instance: Review, created: bool, **_: object) -> None:
    if created and instance.decision == Review.Decision.APPROVED:
        # After the commit, so that an import's long transaction does not hold the counter against reviewers.
        transaction.on_commit(partial(_count, instance.revision.tracing.study_id))


def start_counting(study: Study) -> None:
    """At a retrain's start and not its end, so that one which fails is not started again by the very next approval."""
    TrainingPolicy.objects.filter(study=study).update(approvals=0)


def retrain_if_due(study: Study) -> None:
    if TrainingPolicy.objects.filter(study=study, every__gt=0, approvals__gte=F("every")).exists():
        # With nothing to train on yet, the next approval asks again.
        with suppress(Refusal):
            services.retrain(study=study, by=None, is_automatic=True)


def _count(study_id: int) -> None:
    if TrainingPolicy.objects.filter(study=study_id, every__gt=0).update(approvals=F("approvals") + 1):
        retrain_if_due(Study.objects.get(pk=study_id))
