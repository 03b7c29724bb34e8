"""One simulated study: pick frames, reveal their masks, train, and pick again. Nothing here needs Django."""

from collections.abc import Sequence

import numpy as np

from benchmarks.sets import LABEL
from mlcore import masks, selection
from mlcore.evaluation.outlines import compare
from mlcore.examples import TracedFrame
from mlcore.segmentation import fast
from mlcore.segmentation.segmenter import Segmenter
from mlcore.selection import looking
from mlcore.selection.pool import Look, Pool, shortlist, vectors_alone


class Campaigns:
    def __init__(self, training: Sequence[TracedFrame]) -> None:
        self.frames = training
        self.patients = np.array([frame.patient for frame in training])
        self.vectors = np.array([frame.shot.embedding().pooled for frame in training], np.float32)

    def run(self, name: str, budgets: Sequence[int], seed: int, unseen: Sequence[TracedFrame]) -> list[list[float]]:
        """Each unseen frame's Dice after each budget of labels."""
        traced: list[int] = []
        model, curve = None, []
        for number, budget in enumerate(budgets):
            traced += self.pick(selection.strategy(name), model, traced, budget - len(traced), 100 * seed + number)
            examples = [self.frames[row] for row in traced]
            model = fast.train(examples, seed=seed, progress=lambda *_: None)
            curve.append([masks.dice(*compare(frame, model.predict(frame.shot).masks)[LABEL]) for frame in unseen])
        return curve

    def pick(
        self, strategy: selection.Strategy, model: Segmenter | None, traced: list[int], count: int, seed: int
    ) -> list[int]:
        rows = list(range(len(self.frames)))
        pool = vectors_alone(self.patients.tolist(), self.vectors, np.isin(rows, traced).tolist())
        if strategy.reads_looks and model is None:
            strategy = selection.strategy(selection.START)
        elif strategy.reads_looks and model:
            rows = shortlist(pool, seed)
            shots = [self.frames[row].shot for row in rows]
            looks = [looking.look(shot, model.survey(shot, strategy.passes), {LABEL: "polyp"}) for shot in shots]
            rows += traced
            looks += [Look(labels=["polyp"])] * len(traced)
            pool = Pool(self.patients[rows], self.vectors[rows], pool.taken[rows], looks)
        return [rows[pick.row] for pick in strategy.choose(pool, count, seed)]
