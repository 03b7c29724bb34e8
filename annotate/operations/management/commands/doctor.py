from typing import Any

from annotate.operations import checks
from annotate.runtime.command import ProductCommand, Result


class Command(ProductCommand):
    help = "Check the database, storage, workers, weights and GPU."

    def run(self, **options: Any) -> Result:
        return {"checks": [checks.outcome(check) for check in checks.CHECKS]}

    def describe(self, result: Result) -> str:
        return "\n".join(
            f"{'ok' if each['ok'] else 'FAILED':8}{each['name']:13}{each['detail']}" for each in result["checks"]
        )

    def failure(self, result: Result) -> str:
        failed = [each["name"] for each in result["checks"] if not each["ok"]]
        return f"These checks failed: {', '.join(failed)}." if failed else ""
