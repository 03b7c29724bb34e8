"""The `dino-colour` recipe: logistic regression on a stone's own pixels, pooled over its frames."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

from mlcore.composition import features
from mlcore.errors import Refusal
from mlcore.examples import Call, KnownStone, Sighting
from mlcore.recipes import Progress

FEWEST_PATIENTS = 2
"""For a class to be learnt: with one patient, the model would learn that patient."""
_SURE = 0.6
_STRENGTH = 0.05
_FOLDS = 5

Numbers = NDArray[np.float64]


class DinoColourClassifier:
    def __init__(self, weights: Numbers, biases: Numbers, settings: dict[str, Any]) -> None:
        self._weights, self._biases, self.settings = weights, biases, settings

    def predict(self, sightings: Iterable[Sighting]) -> Call:
        described = [features.describe(*sighting) for sighting in sightings]
        # One frame is weaker evidence than several, so its logits are softened more.
        temperature = self.settings["temperature"] * _softening(len(described))
        chances = softmax((self._weights @ np.mean(described, axis=0) + self._biases) / temperature)
        confidence = float(chances.max())
        return Call(self.settings["classes"][chances.argmax()], confidence, confidence >= self.settings["sure_from"])

    def dump(self) -> bytes:
        return safetensors.numpy.save({"weights": np.ascontiguousarray(self._weights), "biases": self._biases})


def load(data: bytes, settings: dict[str, Any]) -> DinoColourClassifier:
    return DinoColourClassifier(**safetensors.numpy.load(data), settings=settings)


def train(examples: Sequence[KnownStone], *, seed: int, progress: Progress) -> DinoColourClassifier:
    patients = {
        name: len({stone.patient for stone in examples if stone.composition == name})
        for name in sorted({stone.composition for stone in examples})
    }
    classes = [name for name, count in patients.items() if count >= FEWEST_PATIENTS]
    if len(classes) < 2:
        found = ", ".join(f"{name} {count}" for name, count in patients.items()) or "none"
        raise Refusal(
            f"Composition needs two classes, each with approved stones and a lab result from {FEWEST_PATIENTS} "
            f"training patients. Patients so far: {found}."
        )
    stones = [stone for stone in examples if stone.composition in classes]
    described = []
    for stone in stones:
        described.append(np.array([features.describe(*sighting) for sighting in stone.sightings], np.float64))
        progress(len(described), len(stones))
    truths = np.array([classes.index(stone.composition) for stone in stones])
    settings = {
        "classes": classes,
        "left_out": {name: count for name, count in patients.items() if name not in classes},
        "backbone": features.BACKBONE,
        "temperature": _temperature(described, truths, np.array([stone.patient for stone in stones]), seed),
        "sure_from": _SURE,
    }
    return DinoColourClassifier(*_fit(described, truths), settings)


def _softening(frames: int) -> float:
    return 1 + 1 / frames


def _fit(described: list[Numbers], truths: NDArray[np.int64]) -> tuple[Numbers, Numbers]:
    """Weights (classes, features) and biases for raw features. Classes weigh the same, and so do their stones."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    frames = np.array([len(rows) for rows in described])
    importance = np.repeat(1 / (frames * np.bincount(truths)[truths]), frames)
    rows = np.concatenate(described)
    scaler = StandardScaler().fit(rows)
    # The floor keeps a colour bin that is nearly always empty from being blown up.
    spread = scaler.scale_.clip(0.02)
    model = LogisticRegression(C=_STRENGTH, max_iter=500)
    model.fit((rows - scaler.mean_) / spread, np.repeat(truths, frames), importance / importance.mean())
    weights = model.coef_ / spread
    biases = model.intercept_ - weights @ scaler.mean_
    if len(weights) == 1:
        return np.concatenate([-weights, weights]) / 2, np.concatenate([-biases, biases]) / 2
    return weights, biases


def _temperature(described: list[Numbers], truths: NDArray[np.int64], patients: NDArray[np.int64], seed: int) -> float:
    """The divisor of the logits that makes confidence honest on training patients whom the fit did not see."""
    fold_of = np.empty(len(patients), int)
    shuffled = np.random.default_rng(seed).permutation(len(patients))
    # Dealing patients out class by class leaves every class on the training side of every fold.
    for turn, patient in enumerate(dict.fromkeys(patients[shuffled[np.argsort(truths[shuffled], kind="stable")]])):
        fold_of[patients == patient] = turn % _FOLDS
    classes, logits, answers = truths.max() + 1, [], []
    for fold in np.unique(fold_of):
        kept = np.flatnonzero(fold_of != fold)
        # Patients with stones of several classes can defeat the dealing.
        if len(set(truths[kept])) == classes:
            weights, biases = _fit([described[index] for index in kept], truths[kept])
            for index in np.flatnonzero(fold_of == fold):
                # Predictions are asked both of whole specimens and of single pictures.
                for rows in (described[index], *described[index][:, None]):
                    logits.append((weights @ rows.mean(0) + biases) / _softening(len(rows)))
                    answers.append(truths[index])
    # Softened targets, as in Platt scaling, stop a few lucky stones from making the model certain.
    slip = 1 / (len(truths) + 2)
    targets = np.where(np.eye(classes, dtype=bool)[answers], 1 - slip, slip / (classes - 1))
    unseen = np.reshape(logits, (-1, classes))
    candidates = np.geomspace(50, 0.25, 70)
    losses = [-(targets * log_softmax(unseen / each, axis=1)).sum() for each in candidates]
    return float(candidates[np.argmin(losses)])
