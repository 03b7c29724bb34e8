"""Generated mapping videos, from the marked moment to each patient's coverage. It says nothing of real papillae."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np

from benchmarks.report import Report, at_least
from benchmarks.seeds import seeded
from benchmarks.segmenting import Row, train
from benchmarks.stages import stage
from mlcore import masks
from mlcore.errors import Refusal
from mlcore.evaluation import clicks, outlines
from mlcore.examples import LoadedShot, TracedFrame
from mlcore.masks import Mask
from mlcore.media.intake import find_blanking
from mlcore.media.opening import open_media
from mlcore.papillae import agreement, coverage
from mlcore.papillae.proposals import propose
from mlcore.sam import graphs, simulation
from mlcore.sam.decoder import Decoder
from mlcore.segmentation.pieces import pieces
from mlcore.synthetic import Tour, write_video
from mlcore.synthetic.tours import BOTH_KIDNEYS

NAMES = ("papilla", "plaque", "plug")
SCHEME = coverage.Scheme(0, {"plaque": 1, "plug": 2}, [1, 2], [0, 1, 2])
TRAINING_PATIENTS, TEST_PATIENTS = range(10), range(100, 108)
GOOD_IOU = (0.9, 0.75, 0.75)
"""By label. A lesion is a few pixels across, so one pixel of its edge costs much more."""
HIGH_PLAQUE, LEAD = 5, 2
_CLICKS_A_PAPILLA = 4
"""Pause, press the pole, choose a proposal, submit."""
_BASELINE = "average mask"

Answers = Sequence[Mapping[int, str]]


@dataclass(frozen=True)
class Mapped:
    frames: list[TracedFrame]
    shake_at_marks: list[float]
    shake_at_proposals: list[float]


def run(data: Path | None, full: bool) -> Report:
    if data:
        raise Refusal("This benchmark generates its own videos, so it takes no --data.")
    found = stage("all", lambda: _measure(["fast", "unet-resnet34"] if full else ["fast"]))
    ours = next(row for row in found["coverage error, in points"] if row["lesion"] == "plaque")
    prefilled, unaided, _ = (row["clicks per patient"] for row in found["clicks"])
    targets = [
        at_least("synthetic: times less plaque error than the median", ours["median's error"] / ours["error"], LEAD),
        at_least("synthetic: times fewer clicks than SAM with no pre-fill", unaided / prefilled, LEAD),
    ]
    return Report(targets, {"data": "SYNTHETIC. Accuracy on real papillae is unmeasured.", **found})


def _measure(recipes: Sequence[str]) -> dict[str, Any]:
    training = _mapped(TRAINING_PATIENTS, BOTH_KIDNEYS[:3]).frames
    mapped = _mapped(TEST_PATIENTS, BOTH_KIDNEYS)
    test, average = mapped.frames, outlines.AverageMask(training)
    runs = {recipe: train(recipe, training) for recipe in recipes}
    answers: dict[str, Answers] = {name: [run.model.predict(x.shot).masks for x in test] for name, run in runs.items()}
    answers[_BASELINE] = [average.predict(each.shot) for each in test]
    usual = agreement.usual_coverage(training, SCHEME)
    agreed = {name: agreement.report(test, each, SCHEME, usual) for name, each in answers.items()}
    return {
        "training papillae": len(training),
        "test papillae": len(test),
        "test patients": len(TEST_PATIENTS),
        "training seconds": runs["fast"].seconds,
        "blur at the marked moments, from 0 to 1": fmean(mapped.shake_at_marks),
        "blur of the first proposals, from 0 to 1": fmean(mapped.shake_at_proposals),
        "Dice": [_dice(name, test, each) for name, each in answers.items()],
        "coverage error, in points": [
            {"model": name, "lesion": lesion, **_errors(each, [frame.patient for frame in test], lesion)}
            for name, by_lesion in agreed.items()
            for lesion, each in by_lesion.items()
        ],
        "recall of fast by size, in percent of the papilla": [
            {"lesion": lesion, **{key: value for key, value in size.items() if key != "recall"}}
            for lesion, each in agreed["fast"].items()
            for size in each["sizes"]
            if size["lesions"]
        ],
        "clicks": _clicks(test, answers["fast"]),
    }


def _mapped(patients: range, places: Sequence[tuple[str, str, int]]) -> Mapped:
    """Each papilla is marked halfway through its visit, and traced on its first proposal."""
    found = Mapped([], [], [])
    for patient in map(seeded, patients):
        tour = Tour(patient, places, np.random.default_rng(patient).uniform(0.2, 2.6), 480, 360, seconds_each=3.25)
        with (
            TemporaryDirectory() as folder,
            open_media(write_video(Path(folder, "tour.mp4"), tour, tour.seconds, rate=8)) as film,
        ):
            blanking = find_blanking(film)
            for marked in map(tour.middle_ms, range(len(places))):
                time = propose(film, blanking, marked)[0]
                scene = tour.at(time / 1000)
                shot = LoadedShot(blanking.apply(film.picture(time)), blanking.crop(film.width, film.height))
                traced = {label: masks.encode(scene.mask(name)) for label, name in enumerate(NAMES)}
                shapes = [(NAMES.index(name), masks.encode(mask)) for name, mask in scene.shapes]
                found.frames.append(TracedFrame(shot, traced, patient, shapes))
                found.shake_at_marks.append(tour.shake(marked / 1000))
                found.shake_at_proposals.append(tour.shake(time / 1000))
    return found


def _dice(model: str, frames: Sequence[TracedFrame], answers: Answers) -> Row:
    overlaps = list(map(outlines.compare, frames, answers))
    scores = outlines.score(overlaps, overlaps, [each.patient for each in frames])
    words = "{value:.3f} ({low:.3f} to {high:.3f})"
    return {"model": model} | {NAMES[label]: words.format_map(each["dice"] or {}) for label, each in scores.items()}


def _errors(found: agreement.Agreement, patients: Sequence[int], lesion: str) -> Row:
    pairs, owners = np.array(found["pairs"]), np.array(patients)
    traced, predicted = np.transpose([pairs[owners == patient].mean(axis=0) for patient in np.unique(owners)])
    same_group = np.sum((traced >= HIGH_PLAQUE) == (predicted >= HIGH_PLAQUE))
    return {
        "true mean": float(pairs[:, 0].mean()),
        "error": found["error"]["value"],
        "low": found["error"]["low"],
        "high": found["error"]["high"],
        "bias": found["bias"]["value"],
        "median's error": found["baseline_error"] and found["baseline_error"]["value"],
        "error of a patient's mean": float(np.abs(traced - predicted).mean()),
        "patients in the right group": f"{same_group} of {len(traced)}" if lesion == "plaque" else "",
    }


def _clicks(frames: Sequence[TracedFrame], answers: Answers) -> list[Row]:
    decoder = Decoder(graphs.decoder_graph(frames[0].shot.variant).read_bytes())
    ways = {
        "pre-fill, mended with SAM": [_with_sam(decoder, *pair) for pair in zip(frames, answers, strict=True)],
        "SAM with no pre-fill": [_with_sam(decoder, frame, {}) for frame in frames],
        "the fewest polygon corners, by hand": [
            [_corners(_decoded(frame, counts), GOOD_IOU[label]) for label, counts in frame.shapes] for frame in frames
        ],
    }
    return [
        {
            "way": way,
            "clicks per patient": sum(_CLICKS_A_PAPILLA + sum(clicks.capped(x)) for x in counts) / len(TEST_PATIENTS),
            "shapes given up on": sum(each.count(simulation.FAILED) for each in counts),
            "shapes": sum(len(frame.shapes) for frame in frames),
        }
        for way, counts in ways.items()
    ]


def _with_sam(decoder: Decoder, frame: TracedFrame, answer: Mapping[int, str]) -> list[int]:
    """The clicks for each true shape, and one to delete each piece of the pre-fill that is none of them."""
    size = frame.shot.height, frame.shot.width
    spare = {label: [_decoded(frame, each) for each in pieces(counts, *size, 40)] for label, counts in answer.items()}
    spent = []
    for label, counts in frame.shapes:
        truth, candidates = _decoded(frame, counts), spare.get(label, [])
        fits = [simulation.iou(each, truth) for each in candidates]
        start = candidates.pop(int(np.argmax(fits))) if any(fits) else None
        ious = simulation.trace(clicks.answering(decoder, frame.shot, label), truth, start)
        needed = next((made for made, value in enumerate(ious) if value >= GOOD_IOU[label]), simulation.FAILED)
        # A shape that needs work must first be selected, or be given its label.
        spent.append(min(needed + 1, simulation.MOST_CLICKS) if 0 < needed < simulation.FAILED else needed)
    return spent + [1] * sum(map(len, spare.values()))


def _corners(truth: Mask, good: float) -> int:
    """The corners of the coarsest simplification of the true outline that is good enough, and a key for the label."""
    loops, _ = cv2.findContours(np.ascontiguousarray(truth).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    for tolerance in np.geomspace(16, 0.25, 25):
        polygons = [cv2.approxPolyDP(loop, tolerance, True) for loop in loops]
        if simulation.iou(cv2.fillPoly(np.zeros(truth.shape, np.uint8), polygons, 1) > 0, truth) >= good:
            return min(1 + sum(map(len, polygons)), simulation.MOST_CLICKS)
    return simulation.FAILED


def _decoded(frame: TracedFrame, counts: str) -> Mask:
    return masks.decode(counts, frame.shot.height, frame.shot.width)
