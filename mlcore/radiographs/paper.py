"""The `kub-resnet50` recipe: the KUB paper's method. The paper has no search, so this one asks about bright spots."""

from collections.abc import Mapping, Sequence

import numpy as np
import safetensors.torch
import torch

from mlcore import devices, masks
from mlcore.errors import Refusal
from mlcore.examples import BONES, Shot, TracedFrame
from mlcore.monitor import Monitor, Progress
from mlcore.radiographs import patches, spots
from mlcore.radiographs.classifier import WINDOW, Classifier, Windows
from mlcore.radiographs.models import FilmModel, with_only
from mlcore.radiographs.preparation import Prepared, prepare
from mlcore.radiographs.settings import PAPER

_HELD_OUT_EVERY = 5
"""The paper sets a fifth of its training set aside to watch the loss."""


class Paper(FilmModel):
    declared = PAPER
    classifier: Classifier

    def learn(self, examples: Sequence[TracedFrame], seed: int, progress: Progress, monitor: Monitor) -> None:
        labels = {role: label for label, role in examples[0].roles.items()}
        self.settings["masked_labels"] = [labels.get(bone) for bone in BONES]
        patients = np.random.default_rng(seed).permutation(sorted({each.patient for each in examples}))
        held_out = set(patients[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY].tolist())
        training = self._windows([each for each in examples if each.patient not in held_out], progress)
        if len(training.is_stone.unique()) < 2:
            raise Refusal("The paper's method needs a stone above the pelvis and clear of bone, and a patch with none.")
        watched = self._windows([each for each in examples if each.patient in held_out], progress)
        devices.reuse_freed_memory()
        torch.manual_seed(seed)
        self.classifier = Classifier(self.settings, is_pretrained=True)
        rate = self.classifier.fit(training, watched if len(watched.pixels) else training, seed, progress, monitor)
        self.settings["last_learning_rate"] = rate

    def weights(self) -> bytes:
        state = self.classifier.network.state_dict()
        return safetensors.torch.save({name: values.cpu().contiguous() for name, values in state.items()})

    def restore(self, weights: bytes) -> None:
        self.classifier = Classifier(self.settings, is_pretrained=False)
        self.classifier.network.load_state_dict(safetensors.torch.load(weights))

    def prepared(self, shot: Shot, traced: Mapping[int, str]) -> Prepared:
        """At the recipe's side. Bones that were not traced are the segmenter's, or else stay unmasked."""
        labels = self.settings["masked_labels"]
        if self.bones and not traced.keys() >= set(labels) - {None}:
            traced = {**self.bones.predict(shot).masks, **traced}
        size = shot.height, shot.width
        layers = [masks.decode(traced[each], *size) if each in traced else np.zeros(size, bool) for each in labels]
        spine, pelvis = (self._shrunk(shot, layer) > 0.5 for layer in layers)
        return prepare(self._shrunk(shot, shot.grey()), spine, pelvis, self.settings["contrast"])

    def read(self, shot: Shot, centres: Sequence[spots.Point] = ()) -> spots.Reading:
        """What is masked or cut off has no chance."""
        side, prepared = self.settings["side"], self.prepared(shot, {})
        bright = spots.brightness(self._shrunk(shot, shot.grey())) * prepared.kept
        proposed = spots.peaks(bright, spots.MOST_SPOTS)
        points = [*proposed, *(spots.cell(shot, side, centre) for centre in centres)]
        windows = _stacked([patches.cut(prepared.picture, prepared.point(point), WINDOW) for point in points])
        chances = self.classifier.logits(windows).double().sigmoid().tolist()
        chances = [chance * bool(prepared.kept[y, x]) for chance, (x, y) in zip(chances, points, strict=True)]
        heat, label, found = np.zeros((side, side), np.float32), self.settings["labels"][0], []
        for (x, y), chance in zip(proposed, chances, strict=False):
            window, inside = spots.region(bright, (x, y), spots.RIM)
            heat[window] = np.maximum(heat[window], inside * chance)
            found.append(spots.Spot(*spots.pixel(shot, side, (x, y)), chance, label, (x, y)))
        return spots.Reading(sorted(found, key=lambda spot: -spot.chance), heat, chances[len(proposed) :])

    def _shrunk(self, shot: Shot, values: np.ndarray) -> np.ndarray:
        side = self.settings["side"]
        return np.ascontiguousarray(spots.field(shot, spots.padded(shot, side).shrink(values, side)))

    def _windows(self, examples: Sequence[TracedFrame], progress: Progress) -> Windows:
        windows, truths = [], []
        for example, film in zip(examples, with_only(examples, stones=True), strict=True):
            progress(0, 0)
            prepared = self.prepared(film.shot, example.masks)
            traced = prepared.moved(self._shrunk(film.shot, patches.stones(film)) > 0)
            for truth, points in zip((1.0, 0.0), patches.centres(traced, patches.SIDE), strict=True):
                windows += [patches.cut(prepared.picture, point, WINDOW) for point in points]
                truths += [truth] * len(points)
        return Windows(_stacked(windows), torch.tensor(truths))


def _stacked(windows: Sequence[np.ndarray]) -> torch.Tensor:
    return torch.from_numpy(np.array(windows, np.uint8).reshape(-1, WINDOW, WINDOW))


train, load = Paper.train, Paper.load
