"""Crashes, a full disk, a broker that misbehaves, and bad input. docs/benchmarks.md describes the drills."""

from pathlib import Path

from benchmarks.report import Report


def run(data: Path | None, full: bool) -> Report:
    # This package is also imported before Django is ready, by the processes that the drills start.
    from benchmarks.faults.summary import report

    return report(full)
