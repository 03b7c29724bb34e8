"""Runs a drill and the checks that follow it, here or in a data folder of its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from typing import Any

from benchmarks.faults import checks
from benchmarks.faults.people import Ledger
from benchmarks.faults.site import Stuck

SURPRISES = "wrong or unclear answers"
BLIND = "checks that miss planted damage"


def perform(name: str, *arguments: Any) -> dict[str, Any]:
    """The `figures` of the named module's drill, and its `breaches` by check."""
    ledger, figures, stuck = Ledger(), {}, []
    checks.witness_endings()
    try:
        figures = import_module(f"benchmarks.faults.{name}").drill(ledger, *arguments)
    except Stuck as error:
        stuck = [str(error)]
    breaches = checks.breaches(ledger) | {SURPRISES: ledger.surprises, BLIND: [] if stuck else checks.blind(ledger)}
    breaches["jobs stuck or failed"] += stuck
    counts = {
        "edits": sum(map(len, ledger.edits.values())),
        "imports": len(ledger.imports),
        "runs": len(ledger.presses),
    }
    return {"figures": figures, "breaches": breaches, "acknowledged": counts}


def apart(name: str, *arguments: Any, prefix: Callable[[str], list[str]] = lambda _: []) -> dict[str, Any]:
    """`perform` in a new process and data folder. `prefix` gives the start of its command, from that folder."""
    with tempfile.TemporaryDirectory(prefix="lithotrace-drill-") as folder:
        command = [*prefix(folder), sys.executable, "-m", "benchmarks.faults", json.dumps([name, *arguments])]
        environment = os.environ | {"LITHOTRACE_HOME": folder}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as child:
            try:
                output = child.communicate()[0]
            finally:
                child.terminate()
                child.wait()
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, name)
    return json.loads(output)
