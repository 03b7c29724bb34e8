"""The editor in Chromium on 1080p frames, beside the stock SAM decoder running in the same browser."""

import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from annotate.cases.models import Frame, Patient
from annotate.jobs.models import Job
from annotate.jobs.services import cancel
from annotate.learning.services import retrain
from annotate.review.services.decisions import approve
from annotate.studies.models import Study
from annotate.studies.services import create_study
from annotate.tracing.models import Assignment, Shape
from annotate.tracing.services import queue
from annotate.tracing.services.imported import add_imported
from annotate.tracing.services.revisions import Content
from benchmarks import samples
from benchmarks.editor_baseline import StockDecoder
from benchmarks.editor_driver import Editor
from benchmarks.report import Report, at_least, at_most
from benchmarks.seeds import seeded
from benchmarks.server import chromium, serving
from benchmarks.stages import stage
from mlcore import masks, synthetic
from mlcore.errors import Refusal
from mlcore.masks import Mask

WIDTH, HEIGHT = 1920, 1080
SHAPES = 50
AIMING_MS = (250, 0, 40, 250, 120)
"""How long the pointer rests before each click. The short rests make a click race the live preview."""
Truths = dict[int, Mask]

# Times from an input to the end of the first painted frame in which the editor waits for nothing.
_STOPWATCH = """(type) => {
  const [root, stage] = [".editor", "#stage"].map((selector) => document.querySelector(selector));
  const frame = root.dataset.frame;
  const points = () => document.querySelectorAll(".marks .include").length;
  const before = points();
  const hasChanged = () => type === "keydown" ? root.dataset.frame !== frame : points() > before;
  window.lap = new Promise((done, fail) => addEventListener(type, ({ timeStamp }) => {
    setTimeout(() => fail(new Error("Nothing came of it. " + document.querySelector("#message").textContent)), 60000);
    const watch = new MutationObserver(() => {
      if (stage.ariaBusy === "true" || !hasChanged()) return;
      watch.disconnect();
      const afterPaint = new MessageChannel();
      afterPaint.port1.onmessage = () => done(performance.now() - timeStamp);
      afterPaint.port2.postMessage(0);
    });
    watch.observe(stage, { attributeFilter: ["aria-busy"] });
  }, { once: true }));
}"""
# The driver cannot move the mouse faster than frames are painted, so the page makes a pen's four reports a frame.
_SCRIBBLE = """async ([left, top, right, bottom]) => {
  const stage = document.querySelector("#stage");
  const times = [];
  for (let step = 0; step < 4 * 240; step++) {
    if (step % 4 === 0) times.push(await new Promise(requestAnimationFrame));
    const clientX = left + (right - left) * (1 - Math.cos(step / 50)) / 2;
    const clientY = top + (bottom - top) * (1 - Math.cos(step / 170)) / 2;
    stage.dispatchEvent(new PointerEvent("pointermove", { pointerId: 1, buttons: 1, clientX, clientY, bubbles: true }));
  }
  return times.slice(1).map((time, index) => time - times[index]);
}"""
SCRIPT_BYTES = """performance.getEntriesByType("resource")
  .filter(({ name }) => name.endsWith(".js")).reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0)"""


def run(data: Path | None, full: bool) -> Report:
    count = 40 if full else 12
    study, tracer = samples.study_with_tracer(data)
    with tempfile.TemporaryDirectory() as scratch:
        truths = _import(study, _cases(data, 2 * count + 1), Path(scratch))
        trained = _study_to_retrain(Path(scratch))
    *queued, crowded = Frame.objects.filter(pk__in=truths).order_by("pk")
    queue.assign(study, [*(Assignment(frame=frame) for frame in queued), _crowded(crowded)])

    with serving() as server, chromium() as browser:
        stock = StockDecoder(server.page(browser, None), WIDTH, HEIGHT)
        while Job.objects.unfinished().exists():
            time.sleep(0.2)
        editor = Editor(server.page(browser, tracer, viewport={"width": WIDTH, "height": HEIGHT})).open(study.slug)
        kilobytes = editor.page.evaluate(SCRIPT_BYTES) / 1000
        times = stage("clicks", lambda: _time_clicks(editor, stock, truths, trained, count))
        gaps = stage("brush", lambda: _time_brush(editor.open(study.slug, f"?frame={crowded.pk}")))

    middle = {name: median(values) for name, values in times.items()}
    return Report(
        [
            at_least("click to painted mask, times faster than stock", middle["stock decoder"] / middle["click"], 3),
            at_most("click while a retrain runs / click", middle["click, retraining"] / middle["click"], 2),
            at_most("submit to next frame painted and clickable (ms)", middle["submit"], 100),
            at_least(f"brush with {SHAPES} shapes (frames a second)", round(1000 * len(gaps) / sum(gaps)), 60),
            at_most("compressed script (kB)", kilobytes, 300),
        ],
        {
            "frames": f"{2 * count} {'given and enlarged' if data else 'generated'}, {WIDTH} x {HEIGHT}",
            "window": f"{WIDTH} x {HEIGHT}",
            "Times (ms)": [
                {"what": name, "median": median(values), "95%": np.percentile(values, 95), "count": len(values)}
                for name, values in {**times, "brush frame": gaps}.items()
            ],
        },
    )


def _cases(data: Path | None, count: int) -> Iterator[tuple[Image.Image, Mask]]:
    if data is None:
        for seed, kind in enumerate(islice(cycle(synthetic.KINDS), count)):
            scene = synthetic.scene(seeded(seed), kind, WIDTH, HEIGHT)
            yield Image.fromarray(scene.picture), scene.mask()
        return
    files = (file for patient in samples.held_back(data) for file in patient if samples.true_mask(file).any())
    chosen = list(islice(files, count))
    if len(chosen) < count:
        raise Refusal(f"This needs {count} pictures with masks from the later half of the patients.")
    for file in chosen:
        truth = ImageOps.pad(Image.fromarray(samples.true_mask(file)), (WIDTH, HEIGHT))
        yield ImageOps.pad(Image.open(file).convert("RGB"), (WIDTH, HEIGHT)), np.asarray(truth)


def _import(study: Study, cases: Iterator[tuple[Image.Image, Mask]], scratch: Path) -> Truths:
    truths = {}
    for picture, truth in cases:
        picture.save(scratch / "frame.png", compress_level=1)
        truths[samples.import_file(study, scratch / "frame.png")[0].pk] = truth
    return truths


def _shape(frame: Frame, number: int, mask: Mask) -> dict[str, Any]:
    stone = frame.study.labels.get(name="stone")
    facets = {"origin": "import", "view": "", "specimen": None}
    return {"number": number, "label": stone.pk, "mask": masks.encode(mask), **facets}


def _study_to_retrain(scratch: Path) -> Study:
    """A study of its own, so that the new round leaves the timed queue alone."""
    study = create_study(name="Retrained")
    scenes = (synthetic.scene(seed) for seed in range(16))
    for pk, truth in _import(study, ((Image.fromarray(each.picture), each.mask()) for each in scenes), scratch).items():
        frame = Frame.objects.get(pk=pk)
        tracing = add_imported(frame=frame, content=Content([_shape(frame, 1, truth)]))
        assert tracing and tracing.head
        approve(revision=tracing.head, reviewer=None)
    study.patients.update(split=Patient.Split.TRAIN)
    return study


def _crowded(frame: Frame) -> Assignment:
    """Ragged, overlapping shapes about 200 pixels across."""
    random = np.random.default_rng(0)
    rows, columns = np.ogrid[:HEIGHT, :WIDTH]
    left, top, right, bottom = frame.crop
    shapes = []
    for number in range(1, SHAPES + 1):
        away = columns - random.uniform(left, right) + 1j * (rows - random.uniform(top, bottom))
        shapes.append(_shape(frame, number, np.abs(away) < 100 + 12 * np.sin(9 * np.angle(away) + number)))
    return Assignment(frame=frame, rank=1, prefill=shapes)


def _time_clicks(editor: Editor, stock: StockDecoder, truths: Truths, trained: Study, count: int) -> dict[str, Any]:
    times: dict[str, list[float]] = {name: [] for name in ("stock decoder", "click", "click, retraining", "submit")}
    for _ in tqdm(range(count), desc="Beside the stock decoder"):
        times["stock decoder"] += [stock.click_ms() for _ in range(3)]
        times["click"] += _trace(editor, truths)
        times["submit"].append(submit_ms(editor))
    for _ in tqdm(range(count), desc="While a retrain runs"):
        job = _training(trained)
        clicks = _trace(editor, truths)
        if Job.objects.unfinished().filter(pk=job.pk).exists():
            times["click, retraining"] += clicks
        submit_ms(editor)
    while unfinished := Job.objects.unfinished().filter(study=trained):
        for job in unfinished:
            cancel(job)
        time.sleep(0.2)
    return times


def _training(study: Study) -> Job:
    """A retrain that has reached its training steps: the one under way, or a new one."""
    job = retrain(study=study, by=None)
    while not (job.done and job.message.startswith("Training")):
        if job.state == Job.State.FAILED:
            raise Refusal(f"The retrain failed: {job.message}")
        if job.finished_at:
            return _training(study)
        time.sleep(0.2)
        job.refresh_from_db()
    return job


def _trace(editor: Editor, truths: Truths) -> list[float]:
    """Clicks spread through the object, each mending the last mask."""
    page, times = editor.page, []
    rows, columns = np.nonzero(truths[editor.frame or 0])
    for share, aiming in zip((0.5, 0.2, 0.8, 0.35, 0.65), AIMING_MS, strict=True):
        row = rows[int(share * len(rows))]
        on_screen = editor.on_screen((float(np.median(columns[rows == row])), float(row)))
        page.evaluate(_STOPWATCH, "pointerdown")
        page.mouse.move(*on_screen)
        page.wait_for_timeout(aiming)
        page.mouse.click(*on_screen)
        times.append(page.evaluate("lap"))
    return times


def submit_ms(editor: Editor) -> float:
    editor.page.evaluate(_STOPWATCH, "keydown")
    editor.page.wait_for_timeout(AIMING_MS[0])
    editor.page.keyboard.press("Enter")
    return editor.page.evaluate("lap")


def _time_brush(editor: Editor) -> list[float]:
    left, top, right, bottom = Frame.objects.get(pk=editor.frame or 0).crop
    corners = [*editor.on_screen((left + 100, top + 100)), *editor.on_screen((right - 100, bottom - 100))]
    editor.press("b")
    editor.page.mouse.move(corners[0], corners[1])
    editor.page.mouse.down()
    gaps = editor.page.evaluate(_SCRIBBLE, corners)
    editor.page.mouse.up()
    editor.saving_is("saved")
    if not Shape.objects.filter(frame=editor.frame, origin=Shape.Origin.HAND, area__gt=50_000).exists():
        raise Refusal("The brush stroke was not saved.")
    return gaps
