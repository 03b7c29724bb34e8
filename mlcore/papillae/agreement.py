"""How well a segmenter's coverage agrees with the traced one, and how large a lesion must be for it to be found."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean, median, stdev
from typing import NamedTuple, TypedDict

import numpy as np

from mlcore.evaluation.intervals import Estimate, estimate
from mlcore.examples import TracedFrame
from mlcore.papillae import coverage
from mlcore.papillae.coverage import Scheme
from mlcore.segmentation.pieces import regions

SIZE_EDGES = (0, 0.25, 1, 4, 100)
"""In percent of the papilla, since a size in pixels depends on the scope and on how near it was."""
_MOST_FOR_THE_BASELINE = 100


class SizeRecall(TypedDict):
    least: float
    most: float
    lesions: int
    found: int
    recall: Estimate | None


class Agreement(TypedDict):
    """For one kind of lesion, over the frames with a traced papilla. Errors are in percentage points."""

    pairs: list[tuple[float, float]]
    """Each frame's traced and predicted coverage. Where the model found no papilla, it predicted 0."""
    no_papilla: int
    error: Estimate
    """The mean absolute difference."""
    baseline_error: Estimate | None
    """That of always saying the training frames' median."""
    bias: Estimate
    limits: tuple[float, float]
    """Bland and Altman's: the bias, less and plus 1.96 standard deviations of the differences."""
    sizes: list[SizeRecall]


class _Comparison(NamedTuple):
    patient: int
    traced: float
    predicted: float | None
    lesions: list[tuple[float, bool]]
    """Each one's size, and whether at least half of it was found."""


def report(
    frames: Sequence[TracedFrame], answers: Sequence[Mapping[int, str]], scheme: Scheme, usual: Mapping[str, float]
) -> dict[str, Agreement]:
    """By lesion, for those that enough patients show a papilla for. `usual` is from `usual_coverage`."""
    compared: dict[str, list[_Comparison]] = {lesion: [] for lesion in scheme.lesions}
    for frame, answer in zip(frames, answers, strict=True):
        for lesion, comparison in _compare(frame, answer, scheme).items():
            compared[lesion].append(comparison)
    found = {lesion: _summarise(rows, usual.get(lesion)) for lesion, rows in compared.items()}
    return {lesion: agreement for lesion, agreement in found.items() if agreement}


def usual_coverage(training: Sequence[TracedFrame], scheme: Scheme) -> dict[str, float]:
    """The median for each lesion, on an even sample of the frames that show a papilla."""
    shown = [each for each in training if any(label == scheme.papilla for label, _ in each.shapes)]
    sample = shown[:: len(shown) // _MOST_FOR_THE_BASELINE + 1]
    measured = [coverage.measure(each.masks, scheme, each.shot.height, each.shot.width) for each in sample]
    percents = {
        lesion: [percent for each in measured if each and (percent := each.percent(lesion)) is not None]
        for lesion in scheme.lesions
    }
    return {lesion: median(values) for lesion, values in percents.items() if values}


def _compare(frame: TracedFrame, answer: Mapping[int, str], scheme: Scheme) -> dict[str, _Comparison]:
    size = frame.shot.height, frame.shot.width
    traced = coverage.flattened(frame.masks, scheme, *size)
    if scheme.papilla not in answer or not (whole := np.count_nonzero(traced)):
        return {}
    predicted = coverage.flattened(answer, scheme, *size)
    predicted_whole, found = np.count_nonzero(predicted), {}
    for lesion, label in scheme.lesions.items():
        if label in frame.masks and label in answer:
            truth, guess = coverage.lesion_mask(traced, lesion), coverage.lesion_mask(predicted, lesion)
            count, parts = regions(truth)
            pixels, hits = (np.bincount(parts[mask], minlength=count)[1:] for mask in (truth, guess))
            found[lesion] = _Comparison(
                frame.patient,
                float(100 * pixels.sum() / whole),
                float(100 * guess.sum() / predicted_whole) if predicted_whole else None,
                list(zip((100 * pixels / whole).tolist(), (2 * hits >= pixels).tolist(), strict=True)),
            )
    return found


def _summarise(rows: list[_Comparison], usual: float | None) -> Agreement | None:
    patients, differences = [row.patient for row in rows], [(row.predicted or 0) - row.traced for row in rows]
    error, bias = estimate([abs(each) for each in differences], patients), estimate(differences, patients)
    if not (error and bias):
        return None
    margin = 1.96 * stdev(differences)
    return Agreement(
        pairs=[(round(row.traced, 3), round(row.predicted or 0, 3)) for row in rows],
        no_papilla=sum(row.predicted is None for row in rows),
        error=error,
        baseline_error=None if usual is None else estimate([abs(usual - row.traced) for row in rows], patients),
        bias=bias,
        limits=(fmean(differences) - margin, fmean(differences) + margin),
        sizes=[_recall(rows, least, most) for least, most in pairwise(SIZE_EDGES)],
    )


def _recall(rows: list[_Comparison], least: float, most: float) -> SizeRecall:
    within = [(is_found, row.patient) for row in rows for size, is_found in row.lesions if least < size <= most]
    found = [is_found for is_found, _ in within]
    recall = estimate(found, [patient for _, patient in within])
    return SizeRecall(least=least, most=most, lesions=len(found), found=sum(found), recall=recall)
