from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotate.exports.models import FORMATS
from annotate.exports.services import export_to_folder
from annotate.jobs.waiting import progress_bar
from annotate.runtime.command import ProductCommand, Result
from annotate.studies.services import find_study


class Command(ProductCommand):
    help = "Write a study's approved tracings, with splits, lab results and a datasheet."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path, metavar="DIR", help="A new or empty folder.")
        parser.add_argument("--study", required=True)
        parser.add_argument("--format", required=True, type=str.lower, choices=FORMATS)
        parser.add_argument(
            "--source-names", action="store_true", help="Keep the original file names, which may identify patients."
        )

    def run(self, **options: Any) -> Result:
        study = find_study(options["study"])
        # It runs here and not as a job, because a worker may be on a host that cannot reach the folder.
        with progress_bar("Export") as show:
            return export_to_folder(
                study=study,
                format=options["format"],
                source_names=options["source_names"],
                target=options["folder"],
                progress=show,
            )

    def describe(self, result: Result) -> str:
        lines = [
            f"Exported to {result['folder']}. Frames: {result['frames']:,}. Patients: {result['patients']:,}. "
            f"Shapes: {result['shapes']:,}.",
            *(f"{loss['what']} Frames: {loss['frames']:,}." for loss in result["losses"]),
        ]
        if held := result["unconfirmed_frames"]:
            lines.append(f"{held:,} approved frames were held back until an admin confirms their blanking.")
        return "\n".join(lines)
