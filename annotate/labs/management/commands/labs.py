from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotate.runtime.command import ProductCommand, Result
from mlcore.errors import Refusal
from mlcore.labs.reports import parse_report
from mlcore.labs.rules import ClassRule


class Command(ProductCommand):
    help = "Import a sheet of lab results, or show how a report's text is read."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["import", "parse"])
        parser.add_argument("source", metavar="FILE|TEXT", help="A CSV or XLSX sheet to import, or the text to parse.")
        importing = parser.add_argument_group("import")
        importing.add_argument("--study", help="The study whose patients the sheet names.")
        importing.add_argument("--preview", action="store_true", help="Show the columns and matches; write nothing.")
        importing.add_argument("--dictionary", metavar="FILE", help="The data dictionary of a REDCap export.")
        importing.add_argument(
            "--column", action="append", default=[], metavar="HEADING=ROLE", help="Say what a column holds."
        )
        importing.add_argument("--date-order", choices=["dmy", "mdy"], default="", help="For dates like 01/02/2024.")
        importing.add_argument("--skip-faults", action="store_true", help="Import the good rows of a faulty sheet.")

    def needs_database(self, options: dict[str, Any]) -> bool:
        return options["action"] == "import"

    def run(self, **options: Any) -> Result:
        self.obstacle, self.lines = "", list[str]()
        return self._import(options) if options["action"] == "import" else self._parse(options["source"])

    def describe(self, result: Result) -> str:
        return "\n".join(self.lines)

    def failure(self, result: Result) -> str:
        return self.obstacle

    def _parse(self, text: str) -> Result:
        composition = parse_report(text)
        verdict = ClassRule().classify(composition)
        self.lines = [composition.text(), f"Class by majority: {verdict.name or f'none. {verdict.reason}.'}"]
        self.lines += [f"Daudon type ({found.place}): {found.code}" for found in composition.types]
        return composition.as_data() | verdict.as_data()

    def _import(self, options: dict[str, Any]) -> Result:
        # Imported here, so that `parse` does not wait for them.
        from annotate.labs.services.sheets import import_sheet
        from annotate.studies.services import find_study
        from mlcore.labs.columns import parse_choices

        if not options["study"]:
            raise Refusal("Name the study with --study.")
        outcome = import_sheet(
            study=find_study(options["study"]),
            user=None,
            data=_read(options["source"]),
            dictionary=_read(options["dictionary"]) if options["dictionary"] else b"",
            columns=parse_choices(options["column"]),
            date_order=options["date_order"],
            write=not options["preview"],
            skip_faults=options["skip_faults"],
        )
        result = outcome.as_data()
        if options["preview"] or outcome.sheet.mapping_fault:
            self.lines += [f"Column '{c['heading']}': {c['role'] or 'not used'}" for c in result["columns"]]
        for row in result["rows"]:
            if options["preview"] or (outcome.written and row["replaces"]):
                was = f" (was {row['replaces']})" if row["replaces"] else ""
                self.lines.append(f"Row {row['row']}: {row['patient']}, {row['action']}: {row['composition']}{was}")
        self.lines += [f"Row {row}: {message}" for row, message in outcome.faults]
        self.lines.append(outcome.summary() + ("" if outcome.written else " Nothing was written."))
        if outcome.sheet.mapping_fault:
            self.obstacle = f"{outcome.obstacle()} --column HEADING=ROLE chooses a column."
        elif outcome.faults and not options["skip_faults"]:
            self.obstacle = f"{outcome.obstacle()} Nothing was written; --skip-faults imports the other rows."
        return result


def _read(name: str) -> bytes:
    from mlcore.labs.sheets import MAX_BYTES

    try:
        with Path(name).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(f"{name} cannot be read: {error.strerror}.") from error
