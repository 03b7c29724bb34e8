"""What deploy/compose.yaml describes, as plain processes: external PostgreSQL, Redis, S3, and no shared folder."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests

from annotate.runtime.fitness import MARK
from benchmarks.server import free_port, serving
from mlcore.synthetic import Clip, write_video

HOLD_DATABASE = """
from annotate.runtime import postgres
with postgres.held():
    print(postgres.CONNECTION["HOST"], flush=True)
    input()
"""


def tool(name):
    found = next(Path(__file__).parents[2].glob(f".tools/*/bin/{name}"), None) or shutil.which(name)
    return found or pytest.skip(f"{name} is not installed")


def until(condition):
    deadline = time.monotonic() + 180
    while not (answer := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return answer


@pytest.fixture
def start(stack):
    def start(*command, **options):
        process = stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
        stack.callback(process.kill)
        return process

    return start


@pytest.fixture
def services(start, stack, installation, tmp_path):
    redis, s3 = free_port(), free_port()
    (tmp_path / "s3/stones").mkdir(parents=True)
    start(tool("redis-server"), "--bind", "127.0.0.1", "--port", redis, "--save", "", stdout=subprocess.DEVNULL)
    start(tool("rclone"), "serve", "s3", "-q", "--addr", f"127.0.0.1:{s3}", "--auth-key", "key,secret", tmp_path / "s3")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    database = start(sys.executable, "-c", HOLD_DATABASE, env=installation().environment, **pipes)
    stack.callback(database.communicate, "\n")
    return {
        "DATABASE_URL": f"postgresql://lithotrace@/{database.stdout.readline().strip()}/postgres",
        "CELERY_BROKER_URL": f"redis://127.0.0.1:{redis}",
        "LITHOTRACE_S3_BUCKET": "stones",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3}",
        "AWS_ACCESS_KEY_ID": "key",
        "AWS_SECRET_ACCESS_KEY": "secret",
        "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required",
    }


def test_the_loop_runs_on_workers_that_share_no_folder(services, installation, start, stack, tmp_path):
    web, *workers = (installation(**services) for _ in range(4))
    server = stack.enter_context(serving(web.environment, "--no-workers"))
    assert requests.get(f"{server.address}/health/ready/").json() == {"database": True, "workers": False}
    for worker, queue in zip(workers, ("interactive", "media", "train"), strict=True):
        start(sys.executable, "-m", "workers", queue, env=worker.environment)
    until(lambda: requests.get(f"{server.address}/health/ready/").ok)

    session = requests.Session()

    def call(method, path, **options):
        headers = {"X-CSRFToken": session.cookies.get("csrftoken"), **options.pop("headers", {})}
        response = session.request(method, requests.compat.urljoin(server.address, path), headers=headers, **options)
        assert response.ok, response.text
        return response

    def finish(job):
        until(lambda: call("GET", f"/api/jobs/{job['id']}/").json()["finished_at"])
        assert (ended := call("GET", f"/api/jobs/{job['id']}/").json())["state"] == "done", ended

    call("GET", server.first_admin_link)
    call("POST", server.first_admin_link, data={"username": "admin", "password1": "x7" * 8, "password2": "x7" * 8})
    study = call("POST", "/api/studies/", json={"name": "s", "allow_self_review": True}).json()
    clip = Clip()
    video = write_video(tmp_path / "clip.mp4", clip, seconds=4).read_bytes()
    order = {"patient": "p1", "approve": True, "files": [{"name": "clip.mp4", "size": len(video)}]}
    batch = call("POST", "/api/studies/s/imports/", json=order).json()
    tus = {"Tus-Resumable": "1.0.0", "Upload-Offset": "0", "Content-Type": "application/offset+octet-stream"}
    call("PATCH", batch["uploads"][0]["url"], data=video, headers=tus)
    call("POST", f"/api/imports/{batch['id']}/start/")

    task = until(lambda: call("POST", "/api/studies/s/next/").content and call("POST", "/api/studies/s/next/").json())
    frame = task["frame"]
    assert call("GET", frame["picture"]).headers["Content-Type"] == "image/png"
    rows, columns = clip.at(frame["time_ms"] / 1000).mask().nonzero()
    click = {"points": [[columns.mean(), rows.mean(), 1]]}
    masks = until(lambda: call("POST", f"/api/frames/{frame['id']}/clicks/", json=click).json()["masks"])
    shapes = [{"number": 1, "label": study["labels"][0]["id"], "mask": masks[0]}]
    saved = call("POST", f"/api/tracings/{task['id']}/revisions/", json={"base": None, "shapes": shapes}).json()
    call("POST", f"/api/tracings/{task['id']}/submit/", json={"revision": saved["id"]})
    call("POST", f"/api/revisions/{saved['id']}/approve/")
    finish(call("POST", "/api/studies/s/retrain/", json={"recipe": "fast", "settings": {"steps": 20}}).json())
    assert [model["live"] for model in call("GET", "/api/studies/s/models/").json()["results"]] == [True]
    playback = until(lambda: call("GET", f"/api/recordings/{frame['recording']}/").json()["playback"])
    assert call("GET", playback, headers={"Range": "bytes=4-7"}).content == b"ftyp"

    assert web.run("backup", tmp_path / "backup.zip")["missing"] == []
    [patient] = call("GET", "/api/studies/s/patients/").json()["results"]
    finish(call("POST", f"/api/patients/{patient['id']}/withdrawal/", json={"confirmation": "p1"}).json())
    bucket = tmp_path / "s3/stones"
    left = {path.relative_to(bucket).parts[0] for path in bucket.rglob("*") if path.is_file()}
    assert left == {"decoders", "models", MARK}
    assert all(check["ok"] for check in workers[0].run("doctor")["checks"])
    # A worker that was not told of the bucket would keep its results on its own disk.
    astray = installation(**services | {"LITHOTRACE_S3_BUCKET": ""}, program=(sys.executable, "-m", "workers"))
    assert "files are not in" in astray.attempt("media").stderr
    assert [path for each in (web, *workers) for path in (each.home / "files").rglob("*")] == []
