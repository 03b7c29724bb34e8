"""The in-vivo paper's six recipes on handcrafted features: 40 of a patch, or 80 of a surface and section pair."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy

from mlcore.composition import handcrafted, learners, patches
from mlcore.composition import settings as declared
from mlcore.composition.base import MIXED, Cohort, Numbers, StoneClassifier, Tally, Tensors, remembered
from mlcore.examples import Call, KnownStone, Sighting
from mlcore.monitor import Monitor, Progress
from mlcore.settings import Setting, chosen

_MOST_PAIRS = 256
_SEARCH_FOLDS = 3
_PATCHES_IN_A_MAP = 256


class Pairs:
    """One stone's patches, each surface patch beside a section patch.

    A patch of unknown view may take either side, and so may any patch while one side has none.
    """

    def __init__(self, seen: Iterable[tuple[str, Numbers]] = ()) -> None:
        self._surface: list[Numbers] = []
        self._section: list[Numbers] = []
        for view, rows in seen:
            self.add(view, rows)

    def add(self, view: str, rows: Numbers) -> None:
        self._surface.extend(rows if view != "section" else ())
        self._section.extend(rows if view != "surface" else ())

    def rows(self, width: int) -> Numbers:
        """(pairs, 2 * width)."""
        surface, section = self._surface or self._section, self._section or self._surface
        count = max(len(surface), len(section))
        turns = np.linspace(0, count, min(count, _MOST_PAIRS), endpoint=False, dtype=int)
        pairs = [(surface[turn % len(surface)], section[(turn + 1) % len(section)]) for turn in turns]
        return np.array(pairs, np.float32).reshape(-1, 2 * width)


class ShallowClassifier(StoneClassifier):
    saliency_method = "Each patch's chance"

    def __init__(self, tensors: Tensors, settings: dict[str, Any], learner: learners.Learner) -> None:
        super().__init__(tensors, settings)
        self._scorer = learner.scorer(tensors, settings)

    def predict(self, sightings: Iterable[Sighting]) -> Call:
        if self.settings["view"] != MIXED:
            return super().predict(sightings)
        return self._call_pairs(Pairs((each.view, _features(each, self.settings)) for each in sightings))

    def follow(self, sightings: Iterable[Sighting]) -> Iterator[tuple[Call, Call]]:
        if self.settings["view"] != MIXED:
            yield from super().follow(sightings)
            return
        pairs = Pairs()
        for sighting in sightings:
            rows = _features(sighting, self.settings)
            pairs.add(sighting.view, rows)
            yield self._call_pairs(Pairs([(sighting.view, rows)])), self._call_pairs(pairs)

    def _call_pairs(self, pairs: Pairs) -> Call:
        tally = Tally(len(self.classes))
        tally.add(self._score(pairs.rows(len(self.tensors["mean"]) // 2)))
        return self._call(tally)

    def _scored(self, sightings: Iterable[Sighting]) -> Iterator[tuple[Sighting, Numbers]]:
        return ((sighting, self._score(_features(sighting, self.settings))) for sighting in sightings)

    def _score(self, rows: Numbers) -> Numbers:
        if not len(rows):
            return np.zeros((0, len(self.classes)))
        return self._scorer((rows - self.tensors["mean"]) / self.tensors["spread"])

    def _heat(self, sighting: Sighting, place: int) -> Numbers:
        size = self.settings["fitted_patch_size"]
        cut = patches.cut(sighting, size, _PATCHES_IN_A_MAP) + patches.cut(sighting, size, 32, is_spare=True)
        rows = _described(cut)[:, handcrafted.columns(self.settings["features"])]
        chances = self._score(np.tile(rows, 2 if self.settings["view"] == MIXED else 1))
        return patches.paint(sighting, cut, chances[:, place].tolist())

    def _describe(self, sighting: Sighting) -> Numbers:
        rows = _features(sighting, self.settings)
        mean, spread = (self.tensors[name][: rows.shape[1]] for name in ("mean", "spread"))
        return ((rows - mean) / spread).sum(0)


@dataclass(frozen=True)
class Shallow:
    learner: learners.Learner
    declared: tuple[Setting, ...]

    def load(self, data: bytes, settings: dict[str, Any]) -> ShallowClassifier:
        return ShallowClassifier(safetensors.numpy.load(data), settings, self.learner)

    def train(
        self,
        examples: Sequence[KnownStone],
        *,
        seed: int,
        progress: Progress,
        settings: Mapping[str, object] | None = None,
        monitor: Monitor | None = None,
    ) -> ShallowClassifier:
        given = chosen(self.declared, settings)
        cohort, size = patches.cohort_and_size(examples, given)
        given |= cohort.summary | {"fitted_patch_size": size}
        random = np.random.default_rng(seed)
        candidates = [given, *(given | self._drawn(random) for _ in range(given["trials"]))]
        total = len(cohort.stones) + len(candidates)
        for done, stone in enumerate(cohort.stones):
            progress(done, total)
            _rows(stone, given, is_spare=False)
        merits = []
        for done, candidate in enumerate(candidates if given["trials"] else [], len(cohort.stones)):
            progress(done, total)
            merits.append(self._merit(cohort, candidate, seed))
        model = self._fit(cohort, candidates[merits.index(max(merits))] if merits else given, seed)
        progress(total, total)
        return model

    def _fit(self, cohort: Cohort, settings: dict[str, Any], seed: int) -> ShallowClassifier:
        rows, truths = patches.balanced(
            cohort, lambda stone, is_spare: _rows(stone, settings, is_spare), settings["balance"], seed
        )
        # The floor keeps a bin that is nearly always empty from being blown up.
        scale = {"mean": rows.mean(0), "spread": rows.std(0).clip(0.005)}
        fitted = self.learner.fit((rows - scale["mean"]) / scale["spread"], truths, settings, seed)
        return ShallowClassifier(fitted | scale, settings, self.learner)

    def _merit(self, cohort: Cohort, settings: dict[str, Any], seed: int) -> tuple[int, float]:
        """The held-out stones that are right, and then the chance that they gave to the truth."""
        right, belief = 0, 0.0
        for held in cohort.folds(_SEARCH_FOLDS, seed):
            model = self._fit(cohort.only(~held), settings, seed)
            for stone in cohort.only(held).stones:
                call = model.predict(stone.sightings)
                right += call.likeliest == stone.composition
                belief += call.chances[stone.composition]
        return right, belief

    def _drawn(self, random: np.random.Generator) -> dict[str, object]:
        drawn: dict[str, object] = {}
        for each in filter(lambda each: each.searched, self.declared):
            if each.choices:
                drawn[each.name] = each.choices[random.integers(len(each.choices))]
            else:
                value = (np.geomspace if each.log else np.linspace)(each.low, each.high, 41)[random.integers(41)]
                drawn[each.name] = round(value) if isinstance(each.default, int) else float(value)
        return drawn


def _rows(stone: KnownStone, settings: dict[str, Any], is_spare: bool) -> Numbers:
    seen = [(sighting.view, _features(sighting, settings, is_spare)) for sighting in stone.sightings]
    if settings["view"] == MIXED:
        return Pairs(seen).rows(seen[0][1].shape[1])
    return np.concatenate([rows for _, rows in seen])


def _features(sighting: Sighting, settings: dict[str, Any], is_spare: bool = False) -> Numbers:
    size, most = settings["fitted_patch_size"], settings["patches_per_frame"]
    kept = remembered(
        sighting,
        f"handcrafted-1:{size}:{most}:{is_spare:d}",
        lambda: _described(patches.cut(sighting, size, most, is_spare=is_spare)),
    )
    return kept.reshape(-1, handcrafted.COUNT)[:, handcrafted.columns(settings["features"])]


def _described(cut: list[patches.Patch]) -> Numbers:
    rows = [handcrafted.describe(patch.pixels, patch.is_stone) for patch in cut]
    return np.array(rows, np.float32).reshape(-1, handcrafted.COUNT)


SVM = Shallow(learners.SVM, declared.SVM)
ADABOOST = Shallow(learners.ADABOOST, declared.ADABOOST)
BAGGING = Shallow(learners.BAGGING, declared.BAGGING)
MLP = Shallow(learners.MLP, declared.MLP)
FOREST = Shallow(learners.FOREST, declared.FOREST)
XGBOOST = Shallow(learners.XGBOOST, declared.XGBOOST)
