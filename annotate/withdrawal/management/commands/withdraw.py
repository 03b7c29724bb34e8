from dataclasses import asdict
from typing import Any

from django.core.management import CommandParser

from annotate.cases.services.patients import find_patient
from annotate.jobs.waiting import wait_for
from annotate.runtime.command import ProductCommand, Result
from annotate.studies.services import find_study
from annotate.withdrawal import services
from mlcore.errors import Refusal


class Command(ProductCommand):
    help = "Erase a patient from a study, history included."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("patient", help="Their study code.")
        parser.add_argument("--study", required=True)
        parser.add_argument("--confirm", metavar="CODE", help="The code again. Without it, nothing is removed.")

    def run(self, **options: Any) -> Result:
        if not (patient := find_patient(find_study(options["study"]), options["patient"])):
            raise Refusal(f'The study has no patient "{options["patient"]}".')
        if options["confirm"] is None:
            return {"withdrawn": False, **asdict(services.holdings(patient))}
        held, job = services.withdraw(patient=patient, confirmation=options["confirm"], by=None)
        wait_for(job)
        return {"withdrawn": True, **asdict(held)}

    def describe(self, result: Result) -> str:
        counts = [f"{name.replace('_', ' ')} {count:,}" for name, count in result.items() if type(count) is int]
        lines = [f"{'Deleted' if result['withdrawn'] else 'To be deleted'}: {', '.join(counts)}."]
        if result["models"]:
            lines.append(f"These models saw the patient, so retrain afterwards: {', '.join(result['models'])}.")
        return "\n".join([*lines, "Earlier backups and downloaded exports still hold the patient."])

    def failure(self, result: Result) -> str:
        return "" if result["withdrawn"] else "Nothing was removed. To go on, repeat the code with --confirm."
