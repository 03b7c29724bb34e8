from typing import Any

from django.core.management import CommandParser
from django.template.defaultfilters import pluralize

from annotate.jobs.models import Job
from annotate.learning import services
from annotate.learning.models import ModelVersion
from annotate.learning.serializers import ModelVersionSerializer
from annotate.runtime.command import ProductCommand, Result
from annotate.studies.services import find_study
from mlcore import recipes
from mlcore.evaluation.intervals import FEWEST_PATIENTS


class Command(ProductCommand):
    help = "Train a study's models on its approved labels, and choose the next round."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--study", required=True)
        parser.add_argument("--recipe", default="", help=f"Train only this one: {', '.join(recipes.RECIPES)}.")

    def run(self, **options: Any) -> Result:
        study = find_study(options["study"])
        trained = self.wait_for(services.retrain(study=study, by=None, recipe=options["recipe"]))
        chosen = self.wait_for(Job.objects.get(pk=trained["round_job"])) if trained["round_job"] else None
        self.versions = list(ModelVersion.objects.with_staleness().filter(pk__in=trained["models"]).order_by("pk"))
        return {
            "models": ModelVersionSerializer(self.versions, many=True).data,
            "skipped": trained["skipped"],
            "round": chosen and {"number": chosen["round"], "frames": chosen["frames"]},
        }

    def describe(self, result: Result) -> str:
        lines = []
        for version in self.versions:
            lines.append(f"{version} ({version.recipe}, {version.seconds:.0f} s). {version.verdict}")
            scores = version.main_scores("test") + version.validation_scores
            lines += map(_line, scores)
            if not scores:
                lines.append(f"  Unscored: a score needs {FEWEST_PATIENTS} validation or test patients.")
            if left_out := version.settings.get("left_out"):
                lines.append(f"  Left out, with too few patients: {', '.join(left_out)}.")
        lines += [f"Skipped {name}. {cause}" for name, cause in result["skipped"].items()]
        if chosen := result["round"]:
            made = f"Round {chosen['number']} holds {chosen['frames']} frame{pluralize(chosen['frames'])}."
            lines.append(made if chosen["number"] else "No new round: no frame is left that needs tracing.")
        return "\n".join(lines)


def _line(score: dict[str, Any]) -> str:
    line = "  {split} {title} {value:.3f} (95% interval {low:.3f} to {high:.3f}, {patients} patients)".format(**score)
    return line if score["baseline"] is None else f"{line}; baseline {score['baseline']:.3f}"
