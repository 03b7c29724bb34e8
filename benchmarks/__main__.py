"""Runs one benchmark in the scratch data folder that `lithotrace bench` gives it, and writes its report as JSON."""

import json
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import django

from annotate.cli import stop_cleanly_on_signals
from annotate.runtime import database
from benchmarks import stages
from mlcore.errors import Refusal

stop_cleanly_on_signals()
django.setup()
order = json.loads(sys.argv[1])
try:
    with database.opened(), stages.kept_in(Path(order["stages"])):
        data = Path(order["data"]) if order["data"] else None
        outcome = asdict(import_module(f"benchmarks.{order['name']}").run(data, order["full"]))
except KeyboardInterrupt:
    sys.exit(130)
except Refusal as refusal:
    outcome = {"refusal": str(refusal)}
Path(order["report"]).write_text(json.dumps(outcome))
