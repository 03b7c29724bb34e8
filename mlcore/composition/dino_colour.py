"""The default recipe: ridge regression on a stone's own pixels, tuned and calibrated by leaving each patient out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from mlcore.composition import features
from mlcore.composition import settings as declared
from mlcore.composition.base import Cohort, Indices, Numbers, StoneClassifier, Tally
from mlcore.examples import KnownStone, Sighting
from mlcore.monitor import Monitor, Progress
from mlcore.settings import chosen

_NETWORK_WEIGHT, _COLOUR_WEIGHT = 0.7, 0.35
"""The spread of each network's features, and of the colour bins, taken together."""
_PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0)
_SHARPNESSES = np.geomspace(0.1, 60, 36)
_DOUBTS = (0.0, 0.25, 0.5, 1.0, 2.0)


class DinoColourClassifier(StoneClassifier):
    saliency_method = "Class activation map"

    def _scored(self, sightings: Iterable[Sighting]) -> Iterator[tuple[Sighting, Numbers]]:
        for sighting in sightings:
            yield sighting, self._describe(sighting)[None] @ self.tensors["weights"] + self.tensors["biases"]

    def _chances(self, tally: Tally) -> Numbers:
        return softmax(_logits(tally.mean(), tally.count, self.settings["sharpness"], self.settings["doubt"]))

    def _describe(self, sighting: Sighting) -> Numbers:
        return (features.describe(sighting) - self.tensors["mean"]) / self.tensors["spread"]

    def _heat(self, sighting: Sighting, place: int) -> Numbers:
        return features.evidence(sighting, self.tensors["weights"][:, place] / self.tensors["spread"])


load = DinoColourClassifier.load


def train(
    examples: Sequence[KnownStone],
    *,
    seed: int,
    progress: Progress,
    settings: Mapping[str, object] | None = None,
    monitor: Monitor | None = None,
) -> DinoColourClassifier:
    given = chosen(declared.DINO_COLOUR, settings)
    cohort = Cohort.of(examples, given["view"])
    described = []
    for done, stone in enumerate(cohort.stones, 1):
        described += [features.describe(sighting) for sighting in stone.sightings]
        progress(done, len(cohort.stones))
    rows = np.array(described, np.float64)
    mean, spread = rows.mean(0), _spread(rows)
    rows = (rows - mean) / spread

    truths, frames = cohort.truths, np.array([len(stone.sightings) for stone in cohort.stones])
    # Classes weigh the same, and so do the stones of a class.
    importance = np.repeat(1 / (frames * np.bincount(truths)[truths]), frames)
    targets = np.eye(len(cohort.classes))[truths.repeat(frames)] - 1 / len(cohort.classes)
    fits = []
    for penalty, duals, unseen in ridges(rows, targets, importance / importance.mean(), cohort.patients.repeat(frames)):
        loss, sharpness, doubt = _calibrate(unseen, truths, frames)
        fits.append((loss, duals, {"penalty": penalty, "sharpness": sharpness, "doubt": doubt}))
    _, duals, tuned = min(fits, key=lambda fit: fit[0])
    return DinoColourClassifier(
        {"mean": mean, "spread": spread, "weights": rows.T @ duals, "biases": duals.sum(0)},
        given | cohort.summary | tuned | {"backbones": list(declared.BACKBONES)},
    )


def ridges(
    rows: Numbers, targets: Numbers, importance: Numbers, patients: Indices
) -> Iterator[tuple[float, Numbers, Numbers]]:
    """Each penalty, its fit's dual coefficients, and every row's scores from a fit without that row's patient.

    Those scores have a closed form, so leaving out every patient in turn costs little more than one fit.
    """
    roots = np.sqrt(importance)[:, None]
    sizes, axes = np.linalg.eigh((rows @ rows.T + 1) * roots * roots.T)
    owned = [np.flatnonzero(patients == patient) for patient in np.unique(patients)]
    for penalty in _PENALTIES:
        shrunk = axes / (sizes + penalty)
        duals = shrunk @ (axes.T @ (targets * roots))
        unseen = np.empty_like(targets)
        for own in owned:
            unseen[own] = targets[own] - np.linalg.solve(shrunk[own] @ axes[own].T, duals[own]) / roots[own]
        yield penalty, duals * roots, unseen


def _spread(rows: Numbers) -> Numbers:
    """Divisors that make a network's features equal. Colour bins share one, or nearly empty bins would count."""
    *networks, colour = np.split(rows.std(0), np.cumsum(features.PARTS[:-1]))
    shared = np.full(len(colour), np.linalg.norm(colour) / _COLOUR_WEIGHT)
    return np.concatenate([*(each * np.sqrt(len(each)) / _NETWORK_WEIGHT for each in networks), shared]).clip(1e-3)


def _logits(scores: Numbers, frames: Any, sharpness: float, doubt: float) -> Numbers:
    """The mean score of few frames is noisier than that of many, so it counts for less."""
    return scores * sharpness * frames / (frames + doubt)


def _calibrate(unseen: Numbers, truths: Indices, frames: Indices) -> tuple[float, float, float]:
    """The least log loss, of whole stones and of single frames alike, with the sharpness and doubt that give it."""
    classes, weights = unseen.shape[1], 1 / np.bincount(truths)[truths]
    scores = np.vstack([np.add.reduceat(unseen, frames.cumsum() - frames) / frames[:, None], unseen])
    counts = np.concatenate([frames, np.ones(len(unseen))])[:, None]
    # Softened targets, as in Platt scaling, stop a few lucky stones from making the model certain.
    slip = 1 / (len(truths) + 2)
    targets = np.where(np.eye(classes)[np.concatenate([truths, truths.repeat(frames)])], 1 - slip, slip / (classes - 1))
    targets *= np.concatenate([weights, np.repeat(weights / frames, frames)])[:, None]
    return min(
        (float(-(targets * log_softmax(_logits(scores, counts, sharpness, doubt), axis=1)).sum()), sharpness, doubt)
        for sharpness, doubt in product(_SHARPNESSES.tolist(), _DOUBTS)
    )
