"""The whole product at 100,000 frames and at a million, beside Label Studio's recorded figures."""

import gc
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from django.db import connection
from django.db.models import Count
from tqdm import tqdm

from annotate.tracing.services.counts import frame_counts
from benchmarks import app_addresses, app_commands, app_people, app_rows, editor
from benchmarks.app_addresses import Ask, World
from benchmarks.app_people import SAVERS, Person
from benchmarks.editor_driver import Editor
from benchmarks.report import Report, Target, at_least, at_most
from benchmarks.server import Server, chromium, serving
from benchmarks.stages import stage
from mlcore.errors import Refusal

SIZES = (100_000, 1_000_000)
WIDTH, HEIGHT = 1280, 720
_PAINTED = "submit to next frame painted"
_LABEL_STUDIO_MS = {
    "next frame, from a round": 160,
    "next frame, drawn at random": 160,
    "save": 124,
    "list": 224,
    "filtered list, the slowest filter": 440,
    _PAINTED: 491,
}
"""Label Studio 1.23 with PostgreSQL and 100,000 tasks, on 2 cores. They were recorded once, and are not run here."""
_LABEL_STUDIO_SAVES, _LABEL_STUDIO_KB = 7, 6000
_SAVES = f"saves a second from {SAVERS} clients"
_MISCOUNTED = "frames miscounted afterwards"
Measured = dict[str, Any]


def run(data: Path | None, full: bool) -> Report:
    if data:
        raise Refusal("This benchmark generates its own study, so it takes no --data.")
    with tempfile.TemporaryDirectory() as scratch:
        world = app_addresses.make_world(Path(scratch), WIDTH, HEIGHT)
    # A double read hands one frame to two people on purpose.
    world.study.double_read_percent = 0
    world.study.save()
    app_commands.give_a_model(world)
    small, large = (stage(f"{size} frames", partial(_measure, world, size, full)) for size in SIZES)
    return _report(small, large)


def _measure(world: World, size: int, full: bool) -> Measured:
    app_rows.grow(world.pattern, (size - world.study.frames.filter(patient__code__startswith="g").count()) // 100)
    with connection.cursor() as cursor:
        # As autovacuum and the checkpointer would have, in a study that grew over months.
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("CHECKPOINT")
    work = app_commands.jobs(world)
    app_commands.level(world)
    app_commands.cache_what_comes_next(world)
    started, repeats = time.perf_counter(), 15 if full else 5
    with serving(None, "--no-workers") as server:
        Person(server, world.admin).fetch("GET", "/health/live/")
        work["up"] = {"s": time.perf_counter() - started}
        addresses = _walk(server, world, repeats)
        ms = app_people.alone(server, world, 30, "from a round")
        crowd = app_people.clicking(server, world)
        ms |= app_people.alone(server, world, 6 * repeats, "drawn at random")
        crowd |= app_people.saving(server, world)
        ms[_PAINTED], kilobytes = _in_the_editor(server, world, 2 * repeats)
    ms["list"] = addresses["GET S/frames/"]["ms"]
    filtered = (found["ms"] for name, found in addresses.items() if name.startswith("GET S/frames/?"))
    ms["filtered list, the slowest filter"] = max(filtered)
    work |= app_commands.commands(world, is_last=size == SIZES[-1], full=full)
    recounted = dict(world.study.frames.released().values_list("status").annotate(Count("pk")))
    crowd[_MISCOUNTED] = sum(
        abs(count - recounted.get(status, 0)) for status, count in frame_counts(world.study).items()
    )
    return {"ms": ms, "crowd": crowd, "addresses": addresses, "work": work, "script": kilobytes}


def _walk(server: Server, world: World, repeats: int) -> dict[str, dict[str, Any]]:
    """Reads go over HTTP. Writes run in this process and are rolled back, so that they can be repeated."""
    asks, found = list(app_addresses.asks(world)), {}
    people = {user: (Person(server, user), app_addresses.signed_in(user)) for user in {ask.user for ask in asks}}
    # As in the web process. This one holds torch too.
    gc.freeze()
    for ask in tqdm(asks, desc="Every address"):
        person, client = people[ask.user]
        status, queries = app_addresses.rolled_back(client, ask)
        person.reconnect()
        times: list[float] = []
        while len(times) < repeats and sum(times) < 200 * repeats:
            times.append(person.fetch("GET", ask.url)[2] if ask.method == "GET" else _write_ms(client, ask))
        found[ask.name] = {"status": status, "queries": len(queries), "ms": median(times)}
    return found


def _write_ms(client: Any, ask: Ask) -> float:
    started = time.perf_counter()
    app_addresses.rolled_back(client, ask)
    return 1000 * (time.perf_counter() - started)


def _in_the_editor(server: Server, world: World, frames: int) -> tuple[float, float]:
    """The median milliseconds from Enter to the next frame, and the kilobytes of script."""
    with chromium() as browser:
        opened = Editor(server.page(browser, world.pattern.tracers[1])).open(world.study.slug)
        times = []
        for _ in range(frames):
            opened.click((WIDTH / 2, HEIGHT / 2))
            times.append(editor.submit_ms(opened))
        return median(times), opened.page.evaluate(editor.SCRIPT_BYTES) / 1000


def _report(small: Measured, large: Measured) -> Report:
    both = small, large
    addresses = [
        {"address": name, "status": found["status"], "queries": found["queries"]}
        | _side_by_side(small["addresses"][name]["ms"], found["ms"], "ms")
        for name, found in large["addresses"].items()
    ]
    addresses.sort(key=lambda row: -row["ms at 1,000,000"])
    more_queries = [
        name for name, found in large["addresses"].items() if found["queries"] > small["addresses"][name]["queries"]
    ]
    slowed = [row for row in addresses if row["times slower"] > 2]
    exported = [each["work"]["export --format csv"]["MB"] for each in both]
    targets: list[Target] = [
        *(
            at_least(f"{name}: times faster than Label Studio's recorded {theirs} ms", theirs / small["ms"][name], 5)
            for name, theirs in _LABEL_STUDIO_MS.items()
        ),
        at_least(
            f"script: times smaller than Label Studio's {_LABEL_STUDIO_KB} kB", _LABEL_STUDIO_KB / small["script"], 5
        ),
        *(
            at_most(f"{name}: times slower at a million frames", large["ms"][name] / small["ms"][name], 2)
            for name in _LABEL_STUDIO_MS
        ),
        at_least(f"{_SAVES}, at the worse size", min(each["crowd"][_SAVES] for each in both), 10 * _LABEL_STUDIO_SAVES),
        *(
            at_most(name, sum(each["crowd"][name] for each in both), 0)
            for name in ("saves lost", "the crowd's saves lost", "frames handed out twice", _MISCOUNTED)
        ),
        at_most("addresses with a server error", sum(row["status"] == 500 for row in addresses), 0),
        at_most("addresses with more queries at a million frames", len(more_queries), 0),
        at_most(f"of {len(addresses)} requests, those over twice as slow at a million frames", len(slowed), 0),
        at_most("an export's memory at a million frames, times that at 100,000", exported[1] / exported[0], 1.25),
    ]
    figures = {
        "Label Studio": "Its figures were recorded earlier, with 100,000 tasks on 2 cores, not in this run.",
        "more queries": ", ".join(more_queries) or "none",
        "requests timed only as far as a refusal": sum(400 <= row["status"] < 500 for row in addresses),
        "Tracing": [{"what": name} | _side_by_side(ms, large["ms"][name], "ms") for name, ms in small["ms"].items()],
        "Many at once": [
            {"what": name, "at 100,000": value, "at 1,000,000": large["crowd"][name]}
            for name, value in small["crowd"].items()
        ],
        "Jobs and commands": [
            {"what": name}
            | {
                f"{unit} at {size:,}": each["work"].get(name, {}).get(unit)
                for unit in ("s", "MB")
                for size, each in zip(SIZES, both, strict=True)
            }
            for name in small["work"] | large["work"]
        ],
        "Every address, the slowest first": addresses,
    }
    return Report(targets, figures)


def _side_by_side(small: float, large: float, unit: str) -> dict[str, float]:
    return {f"{unit} at 100,000": small, f"{unit} at 1,000,000": large, "times slower": large / small}
