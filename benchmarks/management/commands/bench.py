import hashlib
import json
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import platformdirs
from django.core.management import CommandParser
from tabulate import tabulate

from annotate.runtime.command import ProductCommand, Result
from benchmarks import seeds
from benchmarks.scratch import scratch_environment
from mlcore.errors import Refusal

NAMES = [
    "sam",
    "clicks",
    "editor",
    "propagate",
    "intake",
    "composition",
    "segment",
    "selection",
    "throughput",
    "app",
    "faults",
    "papillae",
    "radiographs",
]
_MOST_SEED = 9999


class Command(ProductCommand):
    help = "Run one benchmark beside its baseline, in a scratch data folder."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", choices=NAMES)
        parser.add_argument("--data", type=Path, help="A folder of images/, masks/ and frames.csv, or of videos.")
        parser.add_argument("--full", action="store_true", help="Run the long form.")
        parser.add_argument("--seed", type=int, default=0, help="Deal other splits, and generate other scenes.")

    def needs_database(self, options: dict[str, Any]) -> bool:
        return False

    def run(self, **options: Any) -> Result:
        data = options["data"]
        if data and not data.exists():
            raise Refusal(f"{data} does not exist.")
        if not 0 <= options["seed"] <= _MOST_SEED:
            raise Refusal(f"--seed is from 0 to {_MOST_SEED}.")
        order = {name: options[name] for name in ("name", "full", "seed")} | {"data": data and str(data.resolve())}
        key = hashlib.sha256(json.dumps(order).encode()).hexdigest()[:16]
        order["stages"] = str(platformdirs.user_cache_path("lithotrace") / "benchmarks" / key)
        with tempfile.TemporaryDirectory(prefix="lithotrace-bench-") as home:
            report = Path(home, "report.json")
            command = [sys.executable, "-m", "benchmarks", json.dumps(order | {"report": str(report)})]
            # In a group of its own, it hears of Ctrl-C once, from here, and has time to stop its database.
            environment = scratch_environment(home) | {seeds.VARIABLE: str(options["seed"])}
            child = subprocess.Popen(command, env=environment, stdout=sys.stderr, process_group=0)
            try:
                child.wait()
            finally:
                child.terminate()
                child.wait()
            if child.returncode:
                raise Refusal("The benchmark stopped. Run it again to resume.")
            outcome = json.loads(report.read_text())
        if "refusal" in outcome:
            raise Refusal(outcome["refusal"])
        return {"benchmark": options["name"], "machine": f"{os.cpu_count()} cores, {platform.machine()}", **outcome}

    def describe(self, result: Result) -> str:
        tables = {name: rows for name, rows in result["figures"].items() if _is_table(rows)}
        single = [(name, _shown(value)) for name, value in result["figures"].items() if name not in tables]
        targets = [{**target, "met": "yes" if target["met"] else "NO"} for target in result["targets"]]
        parts = [
            tabulate(single, tablefmt="plain", disable_numparse=True),
            *(f"{name}\n{tabulate(rows, headers='keys', floatfmt='.4g')}" for name, rows in tables.items()),
            tabulate(targets, headers="keys", floatfmt=".4g"),
        ]
        return "\n\n".join(filter(None, parts))


def _is_table(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _shown(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
