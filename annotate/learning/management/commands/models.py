import shutil
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotate.jobs.waiting import wait_for
from annotate.learning import packages, services
from annotate.learning.models import ModelVersion
from annotate.learning.serializers import ModelVersionSerializer
from annotate.runtime.command import ProductCommand, Result
from annotate.studies.services import find_study
from mlcore.errors import Refusal


class Command(ProductCommand):
    help = "List a study's models, make one live, or save one with its model card."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", nargs="?", default="list", choices=["list", "live", "download"])
        parser.add_argument("id", nargs="?", type=int, help="The model's, as the list shows it.")
        parser.add_argument("--study", required=True)
        parser.add_argument("--out", type=Path, help="The zip that `download` writes.")

    def run(self, **options: Any) -> Result:
        versions = ModelVersion.objects.with_staleness().filter(study=find_study(options["study"]))
        if options["action"] != "list":
            if not (version := versions.filter(pk=options["id"]).first()):
                raise Refusal("Give the id of one of the study's models. The command lists them when given no action.")
            if options["action"] == "download":
                return {"file": str(self._save(version, options["out"] or Path(packages.file_name(version))))}
            services.make_live(version=version, by=None)
        return {"models": ModelVersionSerializer(versions, many=True).data}

    def describe(self, result: Result) -> str:
        if "file" in result:
            return f"Wrote {result['file']}."
        line = "{id:>5}  {name} ({recipe}){}"
        return "\n".join(line.format(", live" * each["live"], **each) for each in result["models"]) or "No models yet."

    def _save(self, version: ModelVersion, out: Path) -> Path:
        if out.exists():
            raise Refusal(f"{out} exists. Choose a new name with --out.")
        if packages.has_onnx(version) and not version.package:
            wait_for(packages.request_package(version=version, by=None))
            version.refresh_from_db()
        with packages.open_package(version=version, by=None) as package, out.open("xb") as file:
            shutil.copyfileobj(package, file)
        return out
