from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotate.jobs.waiting import progress_bar
from annotate.learning import files
from annotate.runtime.command import ProductCommand, Result
from annotate.studies.services import find_study


class Command(ProductCommand):
    help = "Run a study's live models on new files, without importing them."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, help="A picture, video, DICOM file, folder or zip.")
        parser.add_argument("--study", required=True)
        parser.add_argument("--out", required=True, type=Path, help=f"The folder for masks/ and {files.TABLE}.")
        parser.add_argument("--allow-grey", action="store_true", help="Take grey stills as endoscopy.")

    def run(self, **options: Any) -> Result:
        study = find_study(options["study"])
        with progress_bar("Predict") as show:
            outcome = files.predict(
                study=study, source=options["path"], out=options["out"], progress=show, allow_grey=options["allow_grey"]
            )
        return {**asdict(outcome), "table": str(options["out"] / files.TABLE)}

    def describe(self, result: Result) -> str:
        failures = [f"{name}: {cause}" for name, cause in result["failures"].items()]
        return "\n".join([*failures, "Files: {files}. Masks: {frames}. The results are in {table}.".format(**result)])

    def failure(self, result: Result) -> str:
        if not (failures := result["failures"]):
            return ""
        name, cause = next(iter(failures.items()))
        return f"{name}: {cause}" + (f" ({len(failures) - 1} more failed.)" if len(failures) > 1 else "")
