from collections import Counter
from collections.abc import Iterator
from typing import Any

from django.core.management import CommandParser
from django.template.defaultfilters import pluralize

from annotate.jobs.models import Job
from annotate.jobs.waiting import wait_for
from annotate.learning import policies, results, services
from annotate.learning.models import ModelVersion, TrainingRun
from annotate.learning.serializers import ModelVersionSerializer
from annotate.runtime.command import ProductCommand, Result
from annotate.studies.services import find_study
from mlcore import recipes
from mlcore.errors import Refusal
from mlcore.evaluation.intervals import FEWEST_PATIENTS

_CHOICES = ("recipe", "seed", "folds", "trials", "as_default")


class Command(ProductCommand):
    help = "Train a study's models on its approved labels, and choose the next round."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("--study", required=True)
        add("--recipe", default="", help=f"Train only this one: {', '.join(recipes.RECIPES)}.")
        add("--set", action="append", default=[], metavar="NAME=VALUE", help="One of the recipe's settings.")
        add("--seed", type=int, default=0)
        add("--folds", type=int, default=0, help="Cross-validate on this many folds of the training patients.")
        add("--trials", type=int, default=0, help="First search for the settings that --set does not give.")
        add("--as-default", action="store_true", help="Use this recipe and its settings for later retrains.")
        add("--every", type=int, metavar="N", help="Train nothing now, but retrain after every N approvals (0: never).")

    def run(self, **options: Any) -> Result:
        study, choices = find_study(options["study"]), {name: options[name] for name in _CHOICES}
        if options["every"] is not None:
            if options["set"] or any(choices.values()):
                raise Refusal("--every stands alone. Choose what a retrain trains with --recipe and --as-default.")
            return {"every": policies.retrain_every(study=study, every=options["every"], by=None).every}
        job = services.retrain(study=study, by=None, settings=_settings(options["set"]), **choices)
        trained = wait_for(job)
        chosen = wait_for(Job.objects.get(pk=trained["round_job"])) if trained.get("round_job") else None
        run = TrainingRun.objects.get(job=job)
        # `describe` runs after the database has stopped.
        versions = ModelVersion.objects.with_staleness().filter(run=run).select_related("study")
        self.versions = list(versions.order_by("pk"))
        return {
            "models": ModelVersionSerializer(self.versions, many=True).data,
            "skipped": trained.get("skipped", {}),
            "round": chosen and {"number": chosen["round"], "frames": chosen["frames"]},
            "trials": run.trials,
            "best_trial": run.best_trial,
            "baselines": run.baselines,
            "measure": services.MEASURES[recipes.recipe(choices["recipe"]).judged_as] if run.trials else None,
        }

    def describe(self, result: Result) -> str:
        if every := result.get("every"):
            return f"While Lithotrace is up, a retrain will start after every {every} approval{pluralize(every)}."
        if every == 0:
            return "Retrains start only on request."
        lines = list(_trials(result))
        for version in self.versions:
            lines.append(f"{version} ({version.recipe}, {version.seconds:.0f} s). {version.verdict}")
            if not version.live and version.may_go_live:
                lines.append(f"  To use it anyway: lithotrace models live {version.pk} --study {version.study.slug}")
            scores = version.main_scores("test") + version.validation_scores
            lines += [f"  {results.in_words(score)}" for score in scores]
            if not scores:
                lines.append(f"  Unscored: a score needs {FEWEST_PATIENTS} validation or test patients.")
            if left_out := version.settings.get("left_out"):
                lines.append(f"  Left out, with too few patients: {', '.join(left_out)}.")
        lines += [f"Skipped {name}. {cause}" for name, cause in result["skipped"].items()]
        if chosen := result["round"]:
            made = f"Round {chosen['number']} holds {chosen['frames']} frame{pluralize(chosen['frames'])}."
            lines.append(made if chosen["number"] else "No new round: no frame is left that needs tracing.")
        return "\n".join(lines)


def _settings(pairs: list[str]) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs]
    if not all(equals for _, equals, _ in split):
        raise Refusal("Write each setting as --set NAME=VALUE.")
    for name, times in Counter(name.strip() for name, _, _ in split).items():
        if times > 1:
            raise Refusal(f"The setting {name} is given more than once.")
    return {name.strip(): value for name, _, value in split}


def _trials(result: Result) -> Iterator[str]:
    def figure(score: dict[str, Any]) -> str:
        return results.in_words({"split": "cross-validated", "title": result["measure"], "baseline": None, **score})

    is_search = len(result["trials"]) > 1
    for number, trial in enumerate(result["trials"], 1):
        settings = " ".join(f"{name}={value}" for name, value in trial["settings"].items()) or "default settings"
        best = ", the best" if trial is result["best_trial"] else ""
        yield f"Trial {number}{best}: {settings}" if is_search else f"With {settings}:"
        yield f"  {trial['failure'] or figure(trial['score'])}"
    for title, score in result["baselines"].items():
        yield f"Baseline, {title.lower()}: {figure(score)}"
    if is_search:
        yield "The best trial's figure is flattered by having been picked, so quote the model's own scores."
