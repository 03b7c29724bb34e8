"""What the radiograph recipes have in common: a network for stones and, once bones are traced, a segmenter for them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pkgutil import resolve_name
from statistics import median_low
from typing import Any, ClassVar, Self

import cv2
import numpy as np
import safetensors.numpy

from mlcore import masks
from mlcore.errors import Refusal
from mlcore.examples import STONE, Candidate, LoadedShot, Outline, Shot, TracedFrame
from mlcore.monitor import Monitor, Progress
from mlcore.radiographs import spots
from mlcore.segmentation import uncertainty
from mlcore.segmentation.segmenter import Segmenter
from mlcore.settings import Setting, chosen

_SEGMENTERS = {"fast": "mlcore.segmentation.fast", "mask-rcnn": "mlcore.radiographs.mask_rcnn"}
_SMALLEST_SIDE = 128
_MAP_SIDE = 512
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class FilmModel(ABC):
    declared: ClassVar[tuple[Setting, ...]]

    def __init__(self, settings: dict[str, Any], bones: Segmenter | None) -> None:
        self.settings, self.bones = settings, bones

    @classmethod
    def train(
        cls,
        examples: Sequence[TracedFrame],
        *,
        seed: int,
        progress: Progress,
        settings: Mapping[str, object] | None = None,
        monitor: Monitor | None = None,
    ) -> Self:
        """Each example's `roles` say which labels are stones. All the others are the bone segmenter's."""
        values, monitor = chosen(cls.declared, settings), monitor or Monitor()
        films, skeletons = (with_only(examples, stones=stones) for stones in (True, False))
        if not (labels := _shown(films)):
            raise Refusal("The stone finder needs at least one approved stone on a training patient's radiograph.")
        side = values["side"] or median_low(spots.usual_side(film.shot) for film in films)
        values |= {"side": max(side, _SMALLEST_SIDE), "labels": labels}
        checkpoints = _parts(saved) if (saved := monitor.saved()) else {}
        bones = None
        if values["bones"] != "none" and _shown(skeletons):
            bones = resolve_name(_SEGMENTERS[values["bones"]]).train(
                skeletons,
                seed=seed,
                progress=lambda done, total: progress(done, 2 * total),
                settings={"steps": values["bone_steps"]},
                monitor=_Part(monitor, checkpoints, "bones"),
            )
            values |= {f"bone_{name}": bones.settings[name] for name in ("labels", "steps")}
            values["bone_segmenter"] = bones.settings
        model, before = cls(values, bones), bool(bones)
        model.learn(
            [each for each in examples if any(each.roles.get(label) == STONE for label in each.masks)],
            seed,
            lambda done, total: progress(done + before * total, total + before * total),
            _Part(monitor, checkpoints, "stones"),
        )
        return model

    @classmethod
    def load(cls, data: bytes, settings: dict[str, Any]) -> Self:
        parts, bones = _parts(data), None
        if "bones" in parts:
            bones = resolve_name(_SEGMENTERS[settings["bones"]]).load(parts["bones"], settings["bone_segmenter"])
        model = cls(settings, bones)
        model.restore(parts["stones"])
        return model

    @abstractmethod
    def learn(self, examples: Sequence[TracedFrame], seed: int, progress: Progress, monitor: Monitor) -> None:
        """Train the network for stones."""

    @abstractmethod
    def weights(self) -> bytes:
        """That network's, as safetensors."""

    @abstractmethod
    def restore(self, weights: bytes) -> None: ...

    @abstractmethod
    def read(self, shot: Shot, centres: Sequence[spots.Point] = ()) -> spots.Reading:
        """Search the film, and score the patches round `centres`."""

    def dump(self) -> bytes:
        return _joined({"stones": self.weights()} | ({"bones": self.bones.dump()} if self.bones else {}))

    def predict(self, shot: Shot) -> Outline:
        return self._with_bones(shot, self._stones(shot, self.read(shot)))

    def survey(self, shot: Shot, passes: int = 0) -> uncertainty.Survey:
        """Its map is the heat map. With no dropout to vary, disagreement is with the film's mirror image."""
        reading = self.read(shot)
        stones, heat = self._stones(shot, reading), spots.field(shot, reading.heat)
        disagreement = 0.0
        if passes:
            left, top, right, bottom = shot.crop
            mirrored = LoadedShot(shot.pixels()[top:bottom, left:right][:, ::-1].copy(), variant=shot.variant.name)
            both = heat, spots.field(mirrored, self.read(mirrored).heat)[:, ::-1]
            sure, other = (each >= spots.LIKELY for each in both)
            disagreement = 1 - masks.dice(int(sure.sum()), int(other.sum()), int((sure & other).sum()))
        size = np.rint(np.multiply(heat.shape[::-1], min(1, _MAP_SIDE / max(heat.shape)))).clip(1).astype(int)
        return uncertainty.Survey(
            outline=self._with_bones(shot, stones),
            map=cv2.resize(heat, size.tolist(), interpolation=cv2.INTER_AREA).clip(0, 1),
            entropy=float(uncertainty.bits(heat).mean()),
            disagreement=disagreement,
        )

    def _stones(self, shot: Shot, reading: spots.Reading) -> Outline:
        """The doubt is the chance that some candidate is on the wrong side of the pre-fill."""
        placement, side = spots.padded(shot, len(reading.heat)), len(reading.heat)
        scores = {label: np.full((side, side), -1, np.float32) for label in self.settings["labels"]}
        sureness, candidates = dict.fromkeys(scores, 1.0), []
        for spot in takewhile(lambda spot: spot.chance >= spots.SUSPECTED, reading.spots):
            (rows, columns), inside = spots.region(reading.heat, spot.peak, spots.RIM)
            box = placement.window((columns.start, rows.start, columns.stop, rows.stop), side)
            candidates.append(Candidate(box=box, confidence=round(spot.chance, 3)))
            sureness[spot.label] *= max(spot.chance, 1 - spot.chance)
            if spot.chance >= spots.LIKELY:
                # The heat round the rim, and not its cells, places the outline, so that a tiny stone stays round.
                near = np.zeros((side, side), np.uint8)
                near[rows, columns] = inside
                above = reading.heat - spots.RIM * spot.chance
                np.maximum(scores[spot.label], above, out=scores[spot.label], where=cv2.dilate(near, _NEIGHBOURS) > 0)
        size = shot.height, shot.width
        found = {label: masks.encode(placement.enlarge(layer, *size) > 0) for label, layer in scores.items()}
        return Outline(found, {label: 1 - sure for label, sure in sureness.items()}, candidates)

    def _with_bones(self, shot: Shot, stones: Outline) -> Outline:
        if not self.bones:
            return stones
        bones = self.bones.predict(shot)
        return replace(stones, masks={**bones.masks, **stones.masks}, doubts={**bones.doubts, **stones.doubts})


def with_only(examples: Sequence[TracedFrame], *, stones: bool) -> list[TracedFrame]:
    """The frames on which a stone label was traced, with those labels alone; or the same for the other labels."""
    kept = [
        {label: counts for label, counts in each.masks.items() if (each.roles.get(label) == STONE) == stones}
        for each in examples
    ]
    return [replace(each, masks=traced) for each, traced in zip(examples, kept, strict=True) if traced]


def _shown(frames: Sequence[TracedFrame]) -> list[int]:
    traced = ((label, counts, each.shot) for each in frames for label, counts in each.masks.items())
    return sorted({label for label, counts, shot in traced if masks.area(counts, shot.height, shot.width)})


def _joined(parts: Mapping[str, bytes]) -> bytes:
    return safetensors.numpy.save({name: np.frombuffer(data, np.uint8) for name, data in parts.items()})


def _parts(data: bytes) -> dict[str, bytes]:
    return {name: values.tobytes() for name, values in safetensors.numpy.load(data).items()}


class _Part(Monitor):
    """Lets two trainings share one checkpoint. The curve is the stones' alone."""

    def __init__(self, whole: Monitor, checkpoints: dict[str, bytes], name: str) -> None:
        self._whole, self._checkpoints, self._name = whole, checkpoints, name

    def loss(self, step: int, value: float) -> None:
        if self._name == "stones":
            self._whole.loss(step, value)

    def save(self, data: bytes) -> None:
        self._checkpoints[self._name] = data
        self._whole.save(_joined(self._checkpoints))

    def saved(self) -> bytes | None:
        return self._checkpoints.get(self._name)
