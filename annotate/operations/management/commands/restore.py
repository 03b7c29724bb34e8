from pathlib import Path
from typing import Any

from django.core.management import CommandParser
from tqdm import tqdm

from annotate.operations import backups
from annotate.runtime import database
from annotate.runtime.command import ProductCommand, Result


class Command(ProductCommand):
    help = "Fill an empty installation from a backup."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def run(self, **options: Any) -> Result:
        with tqdm(
            desc="Restoring", unit="B", unit_scale=True, total=options["file"].stat().st_size, leave=False
        ) as bar:
            result = backups.restore(options["file"], bar.update)
        database.migrate()
        return result

    def describe(self, result: Result) -> str:
        return (
            f"Restored the backup of {result['made_at']}, with {result['files']:,} files. "
            "Patients who were withdrawn after that are back: withdraw them again."
        )
