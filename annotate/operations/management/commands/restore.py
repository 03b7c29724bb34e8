from datetime import datetime
from pathlib import Path
from typing import Any

from django.core.management import CommandParser
from django.utils import timezone
from tqdm import tqdm

from annotate.operations import backups
from annotate.runtime import database
from annotate.runtime.command import ProductCommand, Result


class Command(ProductCommand):
    help = "Fill an empty installation from a backup."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def run(self, **options: Any) -> Result:
        size = options["file"].stat().st_size
        with tqdm(desc="Restoring", unit="B", unit_scale=True, total=size, leave=False, disable=None) as bar:
            result = backups.restore(options["file"], bar.update)
        database.migrate()
        return result

    def describe(self, result: Result) -> str:
        made_at = timezone.localtime(datetime.fromisoformat(result["made_at"]))
        return (
            f"Restored the backup of {made_at:%-d %b %Y, %H:%M %Z}, with {result['files']:,} files. "
            "Patients who were withdrawn after that are back: withdraw them again."
        )
