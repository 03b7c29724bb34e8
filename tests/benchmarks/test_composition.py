import json

from benchmarks import composition, composition_folds
from benchmarks.composition_folds import Entry
from mlcore import masks, synthetic
from mlcore.errors import Refusal
from mlcore.examples import Call


def test_the_table_counts_each_recipes_errors_on_unseen_patients(tmp_path, monkeypatch):
    folder = synthetic.write_dataset(tmp_path / "set", patients=10, kinds=synthetic.KINDS[:2], width=64, height=48)
    stones = composition_folds.load(folder, tmp_path)
    predicted = [[each.counts for each in stone.sightings] for stone in stones]
    predicted[9] = [masks.union([], 48, 64)] * 2
    errors = {"dino-colour": 1, "svm": 4, "xgboost": 2, "urosam-classifier, background visible": 0}

    def train(training, entry, seed):
        if entry.title not in errors:
            raise Refusal("No weights.")

        def answer(stone):
            assert len(training) == 8
            assert stone.patient not in {each.patient for each in training}
            name = "cystine" if stone.patient < errors[entry.title] else stone.composition
            return Call(name, 1, True, {name: 1})

        return {entry.title: answer}

    monkeypatch.setattr(composition_folds, "_train", train)
    results = composition_folds.measure(stones, predicted, [Entry(each, each, 2) for each in (*errors, "alexnet")])
    report = composition.compare(stones, json.loads(json.dumps(results)))
    rows = {
        row["recipe"]: (row.get("stones"), row.get("predicted masks"))
        for row in report.figures["Share right, and costs"]
    }
    assert (rows["dino-colour"], rows["svm"], rows["alexnet (unmeasured)"]) == ((0.9, 0.8), (0.6, 0.5), (None, None))
    assert report.figures["best paper recipe, backgrounds blanked"] == "xgboost"
    assert [(each.value, each.target, each.met) for each in report.targets[:3]] == [
        (0.9, 0.9, True),
        (0.9, 0.85, True),
        (0.1, 0.1, True),
    ]
