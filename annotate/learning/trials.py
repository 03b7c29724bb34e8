"""Cross-validation and the search for settings. Both see training patients alone.

So validation patients first meet the search's winner at the gate, and neither they nor test patients helped choose it.
"""

from functools import partial
from itertools import chain
from typing import Any

from annotate.jobs import running
from annotate.jobs.models import Job
from annotate.learning import journal, scoring, training, turns
from annotate.learning.snapshots import Labels
from mlcore import recipes
from mlcore.errors import Refusal
from mlcore.evaluation import folds
from mlcore.evaluation.search import propose


def cross_validate(run: running.Run) -> None:
    with journal.opened(run) as notes:
        validation = _Validation(notes, notes.labels())
        if not notes.row.trials:
            validation.try_out(run.job.arguments["settings"], "")
        if failure := notes.row.trials[0]["failure"]:
            raise Refusal(failure)


def search(run: running.Run) -> None:
    """Settings that were given stay fixed. The best trial's are then trained, scored and gated like any model."""
    fixed, wanted, seed = (run.job.arguments[name] for name in ("settings", "trials", "seed"))
    with journal.opened(run) as notes:
        labels = notes.labels()
        validation = _Validation(notes, labels)
        varied = validation.recipe.searched(fixed)
        while len(notes.row.trials) < wanted:
            tried = [(trial["settings"], trial["score"] and trial["score"]["value"]) for trial in notes.row.trials]
            validation.try_out(fixed | propose(varied, tried, seed), f"Trial {len(tried) + 1} of {wanted}. ")
        if not (best := notes.row.best_trial):
            raise Refusal(f"Every trial failed. {notes.row.trials[0]['failure']}")
        training.train(notes, labels, {validation.recipe.name: best["settings"]})


class _Validation:
    """Every trial has the same folds."""

    def __init__(self, notes: journal.Journal, labels: Labels) -> None:
        arguments = notes.run.job.arguments
        self.notes, self.recipe = notes, recipes.recipe(arguments["recipe"])
        self.task = scoring.of(self.recipe.judged_as)
        examples, scorable = self.task.examples(labels), self.task.scorable(labels)
        strata = {example.patient: stratum for example, stratum in scorable}
        self.folds = [
            (
                [example for example in examples if example.patient not in patients],
                [example for example, _ in scorable if example.patient in patients],
            )
            for patients in folds.deal(strata, arguments["folds"], arguments["seed"])
        ]

    def try_out(self, settings: dict[str, Any], heading: str) -> None:
        """Add a trial to the journal, starting at the first fold that has no marks yet."""
        notes = self.notes
        trial: dict[str, Any] = {"settings": settings, "folds": [], "score": None, "failure": ""}
        if not notes.row.marks:
            notes.write(curves=[])
        try:
            for number in range(len(notes.row.marks), len(self.folds)):
                self._fold(number, settings, f"{heading}Fold {number + 1} of {len(self.folds)}")
            marks = [[folds.Mark(*mark) for mark in fold] for fold in notes.row.marks]
            score = folds.pooled(list(chain(*marks)))
            if score is None:
                raise Refusal("Too few of the held-out patients show a label, so there is no score.")
            if not notes.row.baselines:
                notes.write(baselines=self._baselines())
            trial |= {"folds": list(map(folds.mean, marks)), "score": score}
        except Refusal as refusal:
            trial["failure"] = str(refusal)
        notes.write(trials=[*notes.row.trials, trial], marks=[])

    def _fold(self, number: int, settings: dict[str, Any], doing: str) -> None:
        notes, run, part = self.notes, self.notes.run, f"Fold {number + 1}"
        examples, held_out = self.folds[number]
        # A search may take all night, which a retrain or the tracers' next round should not wait for.
        running.work_through(Job.objects.filter(queue=run.job.queue, priority__gt=run.job.priority))
        with turns.turn(run):
            model = notes.train(part, self.recipe, examples, settings, doing)
            marks = self.task.marks(model, held_out, lambda done, total, _: run.progress(done, total, doing))
            del model
        notes.write(marks=[*notes.row.marks, marks])
        notes.drop(part)

    def _baselines(self) -> dict[str, Any]:
        run = self.notes.run
        marks: dict[str, list[folds.Mark]] = {}
        with turns.turn(run):
            for examples, held_out in self.folds:
                found = self.task.baselines(examples, held_out, partial(run.progress, message="Scoring baselines"))
                for title, some in found.items():
                    marks.setdefault(title, []).extend(some)
        return {title: score for title, some in marks.items() if (score := folds.pooled(some))}
