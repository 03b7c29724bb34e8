"""Every drill in turn, and their breaches added up."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks import fuzzing
from benchmarks.faults import disk, kills
from benchmarks.faults.drills import apart, perform
from benchmarks.report import Report, at_least, at_most
from benchmarks.stages import stage
from mlcore.errors import Refusal

USUAL_KILLS, FULL_KILLS = 27, 100


def report(full: bool) -> Report:
    wanted = FULL_KILLS if full else USUAL_KILLS
    drills: dict[str, Callable[[], dict[str, Any]]] = {
        "kills": partial(perform, "kills", kills.plan(wanted)),
        "deliveries": partial(perform, "deliveries"),
        "full disk": partial(apart, "disk", prefix=disk.on_small_disk),
    }
    figures: dict[str, Any] = {}
    breaches: dict[str, list[dict[str, str]]] = defaultdict(list)
    acknowledged, left_out = Counter[str](), []
    for name, drill in drills.items():
        try:
            outcome = stage(name, drill)
        except Refusal as refusal:
            left_out.append({"drill": name, "cause": str(refusal)})
            continue
        figures |= outcome["figures"]
        acknowledged.update(outcome["acknowledged"])
        for check, found in outcome["breaches"].items():
            breaches[check] += [{"drill": name, "breach": each} for each in found]
    figures |= {f"{what} acknowledged": number for what, number in acknowledged.items()}
    for name, fuzz in {"API": fuzzing.api, "parser": fuzzing.parsers}.items():
        outcome = stage(f"{name} fuzzing", partial(fuzz, full=full))
        figures |= {f"{name} cases": outcome["cases"], f"slowest {name} case, s": outcome["slowest_s"]}
        breaches[f"{name} crashes or hangs"] = [{"drill": "fuzzing", "breach": each} for each in outcome["faults"]]
    targets = [
        at_least("kills inside their activity", sum(row["kills"] for row in figures.get("kills", [])), wanted),
        *(at_most(check, len(found), 0) for check, found in breaches.items()),
        at_most("drills that this machine cannot run", len(left_out), 0),
    ]
    listed = {"breaches": [each for found in breaches.values() for each in found], "not run": left_out}
    return Report(targets, figures | {name: rows for name, rows in listed.items() if rows})
