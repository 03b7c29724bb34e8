"""The web server and the workers, started together and kept alive."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from annotate.jobs.models import Job
from annotate.operations.listening import Listener

WEB_THREADS = 16
SECONDS_TO_STOP = 3
SECONDS_BETWEEN_STARTS = 3
_PR_SET_PDEATHSIG = 1


class Process:
    def __init__(self, *arguments: str, **variables: str) -> None:
        self._command, self._environment = [sys.executable, "-m", *arguments], os.environ | variables
        self._start()

    def revive(self) -> None:
        if self._child.poll() is not None and time.monotonic() - self._started_at > SECONDS_BETWEEN_STARTS:
            self.signal(signal.SIGKILL)
            self._start()

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, number)

    def wait(self, deadline: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(max(0, deadline - time.monotonic()))
        self.signal(signal.SIGKILL)
        self._child.wait()

    def _start(self) -> None:
        # A group, not a session: Linux shares the processor equally between sessions, whatever their niceness.
        self._child = subprocess.Popen(
            self._command, stdin=subprocess.DEVNULL, env=self._environment, process_group=0, preexec_fn=_die_with_parent
        )
        self._started_at = time.monotonic()


def _die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _gpus() -> list[str]:
    """What `CUDA_VISIBLE_DEVICES` may name, found without the seconds that importing torch takes."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return os.environ["CUDA_VISIBLE_DEVICES"].replace(",", " ").split()
    if not shutil.which("nvidia-smi"):
        return []
    listed = subprocess.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True)
    return [] if listed.returncode else listed.stdout.split()


def _workers() -> list[Process]:
    """A trainer for each GPU, and one worker for each other queue."""
    devices = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in _gpus()] or [{}]
    others = [Process("workers", queue) for queue in Job.Queue.values if queue != Job.Queue.TRAIN]
    return [*others, *(Process("workers", Job.Queue.TRAIN, **device) for device in devices)]


@contextmanager
def started(listener: Listener, *, workers: bool) -> Iterator[list[Process]]:
    os.environ.update(listener.environment)
    options = ["--interface=wsgi", f"--host={listener.host}", f"--port={listener.port}", "--log-level=error"]
    options += [f"--blocking-threads={WEB_THREADS}", "--workers-kill-timeout=1s"]
    # A thread that dies of idleness takes its database connection along, and the next click would pay for a new one.
    options += ["--blocking-threads-idle-timeout=600"]
    if listener.certificate_and_key:
        certificate, key = listener.certificate_and_key
        options += [f"--ssl-certificate={certificate}", f"--ssl-keyfile={key}", "--ssl-protocol-min=tls1.2"]
    processes = [Process("granian", "annotate.wsgi:application", *options), *(_workers() if workers else [])]
    try:
        yield processes
    finally:
        for process in processes:
            process.signal(signal.SIGTERM)
        deadline = time.monotonic() + SECONDS_TO_STOP
        for process in processes:
            process.wait(deadline)
