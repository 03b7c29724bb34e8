"""Starting and stopping, as separate processes in a data folder of their own."""

import os
import signal
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import psutil
import pytest

from annotate.operations import processes
from benchmarks.server import serving

HOLD = "from annotate.runtime import postgres\nwith postgres.held():\n print(flush=True); input()"


@pytest.fixture(scope="module")
def home():
    # Too long and too odd for a socket's path.
    with tempfile.TemporaryDirectory(prefix="lithotrace é' " + "x" * 90) as folder:
        yield Path(folder)


def python(home, *arguments, **options):
    environment = os.environ | {"LITHOTRACE_HOME": str(home)}
    return subprocess.Popen([sys.executable, *arguments], env=environment, text=True, **options)


def test_ctrl_c_stops_everything_but_a_database_in_use(home):
    with serving(os.environ | {"LITHOTRACE_HOME": str(home)}) as server:
        assert "Create the first admin" in urllib.request.urlopen(server.first_admin_link).read().decode()
        children = psutil.Process(server.process.pid).children(recursive=True)
        command = python(home, "-c", HOLD, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        command.stdout.readline()
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0
    _, alive = psutil.wait_procs(children, 5)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    assert (home / "postgres/postmaster.pid").exists()
    command.communicate("\n")
    assert not (home / "postgres/postmaster.pid").exists()
    assert all(entry.stat().st_mode & 0o077 == 0 for entry in home.iterdir())


def test_the_database_starts_though_another_process_has_the_dead_ones_id(home):
    """As after a power cut. PostgreSQL by itself refuses, if that process is its own user's."""
    with python(home, "-c", HOLD, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        lock = home / "postgres/postmaster.pid"
        left, owner = lock.read_text().partition("\n")[2], lock.stat().st_uid
        first.communicate("\n")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=owner) as stranger:
        lock.write_text(f"{stranger.pid}\n{left}")
        check = HOLD.replace("print(flush=True); input()", "assert postgres._ping() == 0")
        assert python(home, "-c", check).wait() == 0


def test_each_gpu_gets_a_trainer_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a; echo GPU-b; echo GPU-c")
    (tmp_path / "nvidia-smi").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(processes, "Process", lambda _, queue, **given: (queue, given.get("CUDA_VISIBLE_DEVICES")))

    def trainers():
        return [gpu for queue, gpu in processes._workers() if queue == "train"]

    assert trainers() == ["GPU-a", "GPU-b", "GPU-c"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,0")
    assert trainers() == ["2", "0"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert trainers() == [None]


def test_a_cluster_from_another_version_is_explained(home):
    old = home / "old"
    (old / "postgres").mkdir(parents=True)
    (old / "postgres/PG_VERSION").write_text("11\n")
    home.chmod(0o711)
    _, errors = python(old, "-m", "annotate", "up", stderr=subprocess.PIPE).communicate()
    assert "made by PostgreSQL 11" in errors
    assert len(errors.splitlines()) == 1


def test_starting_twice_gets_one_line(server, command):
    second = command("up", "--port", server.address.rsplit(":", 1)[1])
    assert second.returncode == 1
    assert second.stderr.count("\n") == 1
    assert "up already" in second.stderr


def test_listing_the_commands_does_not_wait_for_torch():
    check = "import sys, annotate.cli; sys.argv[1:] = ['help']; annotate.cli.main(); sys.exit('torch' in sys.modules)"
    assert b"doctor" in subprocess.check_output([sys.executable, "-c", check])


def test_the_web_process_never_imports_torch(committed):
    check = "import sys, annotate.wsgi; print(*{'torch', 'transformers', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == ""
