"""Feeds damaged files to every parser, in a child process with a cap on memory and time. Only a refusal may come out.

`python -m tests.fuzz.parsers CASES` tries so many for each parser. A fault names its seed, which repeats it.
"""

import json
import logging
import multiprocessing
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import suppress
from pathlib import Path
from random import Random

import django

import annotate
from mlcore.errors import Refusal
from tests.fuzz.mutations import mutate

MOST_BYTES = 2 * 2**30
MOST_PROCESSOR_SECONDS = 10
MOST_SECONDS = 120


def fuzz(count, targets):
    cases = [(name, seed) for name in targets for seed in range(count)]
    faults, seconds = {}, []
    while len(seconds) < len(cases):
        reports, sender = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(target=_try, args=[targets, cases[len(seconds) :], sender])
        child.start()
        sender.close()
        with suppress(EOFError):
            while True:
                fault, took = reports.recv()
                faults.setdefault(fault, cases[len(seconds)])
                seconds.append(took)
        child.join()
        if child.exitcode:
            faults.setdefault(f"{cases[len(seconds)][0]} ended the process with {child.exitcode}", cases[len(seconds)])
            seconds.append(0)
    listed = [f"{name}, seed {seed}: {fault}" for fault, (name, seed) in faults.items() if fault]
    return {"cases": len(cases), "faults": listed, "slowest_s": round(max(seconds), 2)}


def _try(targets, cases, sender):
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    # Unhandled, these end the process, even in the middle of a library's own loop.
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    logging.disable()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for name, seed in cases:
            write, read = targets[name]
            if not (folder := Path(scratch, name)).exists():
                folder.mkdir()
                write(folder)
                assert read(folder) != 0, f"The sound files of {name} give nothing."
            random = Random(f"{name} {seed}")
            path = random.choice(sorted(path for path in folder.rglob("*") if path.is_file()))
            path.write_bytes(mutate(sound := path.read_bytes(), random))
            signal.setitimer(signal.ITIMER_PROF, MOST_PROCESSOR_SECONDS)
            signal.alarm(MOST_SECONDS)
            started = time.process_time()
            sender.send((_fault(read, folder), time.process_time() - started))
            path.write_bytes(sound)


def _fault(read, folder):
    try:
        with suppress(Refusal):
            read(folder)
    except Exception as error:
        return describe(error)
    return ""


def describe(error):
    """By its kind and the innermost line of ours, so that one fault is listed once."""
    root = str(Path(annotate.__file__).parents[1])
    frames = [each for each in traceback.extract_tb(error.__traceback__) if "site-packages" not in each.filename]
    ours = [each for each in frames if each.filename.startswith(root)][-1]
    return f"{type(error).__name__} at {Path(ours.filename).relative_to(root)}:{ours.lineno}"


if __name__ == "__main__":
    django.setup()
    from tests.fuzz.targets import TARGETS

    print(json.dumps(fuzz(int(sys.argv[1]), TARGETS)))
