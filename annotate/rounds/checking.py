"""Holding approved labels against models that did not learn from them. Workers' side."""

from typing import Any

from django.db.models import F, QuerySet

from annotate.jobs.running import Run
from annotate.learning import scoring, snapshots, turns
from annotate.learning.services import live_model
from annotate.learning.shots import loaded
from annotate.rounds import services
from annotate.rounds.models import Check
from annotate.tracing.models import Tracing
from mlcore import recipes
from mlcore.selection.disputes import LEAST_SURPRISE, findings

MOST_AT_ONCE = 100
"""Of new approvals. A longer backlog continues in another job, so that a round never waits long behind it."""
MOST_IN_A_FOLD = 1000
FOLD_JUDGE = "A model trained without this patient"


def with_live_model(run: Run) -> dict[str, Any]:
    study = run.job.study
    live = live_model(study.pk)
    assert live
    result = _check(run, loaded(live), live.encoder, str(live), services.unseen_by(live).order_by("pk")[:MOST_AT_ONCE])
    services.check_new_approvals(study)
    return result


def out_of_fold(run: Run) -> dict[str, Any]:
    """Train on the other folds' patients, and check this fold's frames, those checked longest ago first."""
    study, message = run.job.study, "Training without these patients"
    left_out = set(services.training_patients(study)[run.job.arguments["fold"] :: services.FOLDS])
    run.progress(0, 0, message)
    recipe = recipes.recipe("stone-finder" if study.is_radiograph else "fast")
    everyone = scoring.of(recipe.judged_as).examples(snapshots.take(study))
    examples = [each for each in everyone if each.patient not in left_out]
    with turns.turn(run):
        model = recipe.trainer.train(examples, seed=0, progress=lambda done, total: run.progress(done, total, message))
    theirs = services.checkable(study).filter(frame__patient__in=left_out)
    due = theirs.order_by(F("head__label_check__checked_at").asc(nulls_first=True), "pk")
    return _check(run, model, study.encoder, FOLD_JUDGE, due[:MOST_IN_A_FOLD])


def _check(run: Run, model: Any, encoder: str, judge: str, due: QuerySet[Tracing]) -> dict[str, Any]:
    tracings = list(due.select_related("frame", "head").prefetch_related("head__shapes"))
    frames, answers = [], []
    for done, tracing in enumerate(tracings):
        run.progress(done, len(tracings), "Comparing with the approved tracings")
        assert tracing.head
        frames.append(snapshots.traced_frame(encoder, tracing, list(tracing.head.shapes.all())))
        answers.append(model.predict(frames[-1].shot))
    checks = [
        Check(
            revision=tracing.head,
            study=run.job.study,
            judge=judge,
            surprise=found.surprise,
            label_id=found.label,
            dice=found.dice,
            mask=answer.masks[found.label] if found.surprise >= LEAST_SURPRISE else "",
        )
        for tracing, answer, found in zip(tracings, answers, findings(frames, answers), strict=True)
    ]
    Check.objects.bulk_create(
        checks,
        update_conflicts=True,
        unique_fields=["revision"],
        update_fields=["judge", "surprise", "label", "dice", "mask", "checked_at"],
    )
    return {"checked": len(checks), "disputed": sum(check.surprise >= LEAST_SURPRISE for check in checks)}
