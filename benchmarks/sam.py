"""SAM through the real server and workers, beside stock segment-anything ViT-B called directly."""

import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
import psutil
from segment_anything import SamPredictor
from tqdm import tqdm

from annotate.accounts.models import User
from annotate.cases.models import Frame
from annotate.jobs.models import Job
from annotate.sam import services
from annotate.studies.models import Study
from benchmarks import samples
from benchmarks.report import Report, at_least, at_most
from benchmarks.seeds import seeded
from benchmarks.server import Server, serving
from benchmarks.stages import stage
from mlcore import masks, synthetic
from mlcore.errors import Refusal
from mlcore.masks import Mask
from mlcore.sam import networks, variants
from mlcore.sam.mending import Point
from mlcore.sam.simulation import GOOD_IOU, MOST_CLICKS, iou, next_click

TIMED_CLICKS = 8
ZOOMS = 24
"""Enough to fill the web process's memory of embeddings."""
Points = list[Point]


class Client:
    """Sends what the editor sends, on one connection, and times it from request to parsed answer."""

    def __init__(self, server: Server, user: User) -> None:
        self._headers = server.headers(user)
        self._connection = HTTPConnection(server.address.removeprefix("http://"))

    def clicks(self, frame: Frame, **question: Any) -> tuple[list[str], float]:
        body, started = json.dumps(question).encode(), time.perf_counter()
        while True:
            self._connection.request("POST", f"/api/frames/{frame.pk}/clicks/", body, self._headers)
            response = self._connection.getresponse()
            answer = json.loads(response.read())
            if response.status == 200:
                return answer["masks"], time.perf_counter() - started
            if response.status != 202:
                raise Refusal(f"The server refused a click: {answer}")
            time.sleep(0.06)

    def reconnect(self) -> None:
        """The server hangs up while the baseline runs."""
        self._connection.close()
        self._connection.connect()


def run(data: Path | None, full: bool) -> Report:
    count = 40 if full else 8
    study, tracer = samples.study_with_tracer(data)
    with tempfile.TemporaryDirectory() as scratch:
        folder = data or synthetic.write_dataset(
            Path(scratch, "set"), 4 * count, 1, width=1920, height=1080, seed=seeded()
        )
        firsts = [files[0] for files in samples.held_back(folder)]
        files = [file for file in firsts if samples.true_mask(file).any()]
        files = files[:: max(1, len(files) // (2 * count))][: 2 * count]
        cases = [(samples.import_file(study, file)[0], samples.true_mask(file)) for file in files]
    # The web process keeps embeddings in memory, so frames that are timed from nothing must be new to it.
    cases, unseen = cases[0::2], cases[1::2]
    stock = SamPredictor(networks.original_sam(variants.variant("sam-vit-b")))
    with serving() as server:
        _finish_embedding(study)
        client = Client(server, tracer)
        queued = _queued_frames(client, cases)
        services.drop_embeddings(study.frames.all())
        started = time.perf_counter()
        services.embed_ahead(study)
        _finish_embedding(study)
        ahead = (time.perf_counter() - started) / study.frames.count()
        zoom = _zooms(client, cases[0][0])
        pairs = [
            stage(f"frame {index}", partial(_compare, client, stock, *case))
            for index, case in enumerate(tqdm(unseen, desc="Beside ViT-B"))
        ]
        megabytes = _web_megabytes(server)

    ours, theirs = (_summary([pair[side] for pair in pairs]) for side in (0, 1))
    return Report(
        [
            at_least("frame made clickable, times faster", theirs["clickable (ms)"] / ours["clickable (ms)"], 30),
            at_least("click over HTTP, times faster than bare predict", theirs["click (ms)"] / ours["click (ms)"], 4),
            at_most("first click on a queued frame / later ones", queued["first"] / queued["later"], 1.2),
            at_most("web process (MB)", megabytes, 500),
        ],
        {
            "frames": f"{len(unseen)} {'given' if data else 'generated'}, {cases[0][0].width} x {cases[0][0].height}",
            "frame embedded ahead of need (ms)": ahead * 1000,
            "zoomed region made clickable (ms)": zoom * 1000,
            "first click on a queued frame that the editor opened (ms)": queued["first"] * 1000,
            "first click on a queued frame that nothing opened (ms)": queued["unopened"] * 1000,
            "the same click again (ms)": queued["later"] * 1000,
            "Median times, mean quality": [{"model": "Lithotrace", **ours}, {"model": "stock ViT-B", **theirs}],
        },
    )


def _finish_embedding(study: Study) -> None:
    while Job.objects.unfinished().filter(study=study).exists():
        time.sleep(0.05)


def _queued_frames(client: Client, cases: list[tuple[Frame, Mask]]) -> dict[str, float]:
    """Every other frame is opened as the editor opens it, with a request that holds no prompt."""
    times: dict[str, list[float]] = {"first": [], "unopened": [], "later": []}
    for index, (frame, truth) in enumerate(cases):
        point = next_click(truth, np.zeros_like(truth))
        if index % 2 == 0:
            client.clicks(frame)
        for kind in ["unopened" if index % 2 else "first", *["later"] * 5]:
            times[kind].append(client.clicks(frame, points=[point])[1])
    return {kind: median(seconds or [np.nan]) for kind, seconds in times.items()}


def _zooms(client: Client, frame: Frame) -> float:
    left, top, right, bottom = frame.crop
    width, height = (right - left) / 6, (bottom - top) / 6
    corners = [(left + index % 5 * width, top + index // 5 * height) for index in range(ZOOMS)]
    return median(client.clicks(frame, region=[x, y, x + width, y + height])[1] for x, y in corners)


def _compare(client: Client, stock: SamPredictor, frame: Frame, truth: Mask) -> list[dict[str, Any]]:
    def ours(points: Points, last: Any) -> tuple[Mask, Any, float]:
        found, seconds = client.clicks(frame, points=points, mask=last)
        return masks.decode(found[0], frame.height, frame.width), found[0], seconds

    def theirs(points: Points, last: Any) -> tuple[Mask, Any, float]:
        given, started = np.array(points).astype(int), time.perf_counter()
        found, scores, logits = stock.predict(given[:, :2], given[:, 2], mask_input=last, multimask_output=last is None)
        return found[scores.argmax()], logits[scores.argmax()][None], time.perf_counter() - started

    client.reconnect()
    _finish_embedding(frame.study)
    services.drop_embeddings(Frame.objects.filter(pk=frame.pk))
    clickable = client.clicks(frame)[1]
    if not frame.cached_embeddings.exists():
        raise Refusal("The server answered from memory, so no embedding was timed.")
    # Workers go on to prepare other frames. Neither side is timed beside them.
    _finish_embedding(frame.study)
    our_side = {"clickable": clickable, **_trace(ours, truth)}
    pixels, started = frame.pixels(), time.perf_counter()
    stock.set_image(pixels)
    return [our_side, {"clickable": time.perf_counter() - started, **_trace(theirs, truth)}]


def _trace(answer: Callable[[Points, Any], tuple[Mask, Any, float]], truth: Mask) -> dict[str, list[float]]:
    """Click, feeding the last answer back, until the mask is good and enough clicks have been timed."""
    mask, last = np.zeros_like(truth), None
    points: Points = []
    ious: list[float] = []
    times = []
    while len(points) < TIMED_CLICKS or (max(ious) < GOOD_IOU and len(points) < MOST_CLICKS):
        points.append(next_click(truth, mask))
        mask, last, seconds = answer(points, last)
        ious.append(iou(mask, truth))
        times.append(seconds)
    return {"ious": ious, "times": times[:TIMED_CLICKS]}


def _summary(frames: list[dict[str, Any]]) -> dict[str, float]:
    needed = [next((n for n, got in enumerate(each["ious"], 1) if got >= GOOD_IOU), MOST_CLICKS) for each in frames]
    return {
        "clickable (ms)": median(each["clickable"] for each in frames) * 1000,
        "click (ms)": median(seconds for each in frames for seconds in each["times"]) * 1000,
        **{f"IoU after {clicks}": mean(each["ious"][clicks - 1] for each in frames) for clicks in (1, 3, 5)},
        f"clicks to {GOOD_IOU:.2f}": mean(needed),
    }


def _web_megabytes(server: Server) -> float:
    """The server's supervisor and its worker together."""
    [web] = [child for child in psutil.Process(server.process.pid).children() if "granian" in child.cmdline()]
    return sum(process.memory_info().rss for process in [web, *web.children(recursive=True)]) / 10**6
