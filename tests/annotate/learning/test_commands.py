"""`train` and `predict` with the real SAM, U-Net and DINOv2."""

import csv
import io
import json
import math
import os
import zipfile
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import onnxruntime
import pytest
from django.core.management import CommandError, call_command
from django.db import transaction
from PIL import Image

from annotate.labs.services.results import record_patient_result
from annotate.learning import services
from annotate.runtime import database
from mlcore import masks, synthetic
from mlcore.composition import features
from mlcore.errors import Refusal
from mlcore.sam import variants
from mlcore.segmentation import training
from tests import factories
from tests.annotate.learning.test_runs import crash, die

KINDS = ("whewellite", "uric acid")


def lithotrace(*arguments, output=None):
    output = output or io.StringIO()
    with pytest.MonkeyPatch.context() as patch:
        # The test's transaction must outlive the command.
        patch.setattr(database, "opened", nullcontext)
        call_command(*map(str, arguments), stdout=output)
    return output.getvalue()


@pytest.fixture(scope="module")
def trained(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock(), transaction.atomic():
        study = factories.study()
        for number in range(4):
            clip = synthetic.Clip(number, KINDS[number % 2])
            frame = factories.frame(study, clip.at(0).picture, patient=f"p{number}")
            frame.crop = masks.bounds(masks.encode(clip.field), frame.height, frame.width)
            frame.save()
            factories.approved(frame, [factories.shape(frame, clip.at(0).mask())])
            record_patient_result(patient=frame.patient, user=None, text=KINDS[number % 2])
        factories.frame(study, synthetic.scene(9).picture, patient="new")
        yield study, lithotrace("train", "--study", study.slug)
        transaction.set_rollback(True)


@pytest.fixture
def predict(trained, tmp_path):
    def run(source, out=tmp_path / "out", **options):
        lithotrace("predict", source, "--study", trained[0].slug, "--out", out, "--json", **options)
        return table(out)

    return run


def table(out):
    with (out / "predictions.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path)
    return path


def test_train_makes_both_models_live_and_a_round(trained):
    study, printed = trained
    assert sorted(study.models.filter(live=True).values_list("recipe", flat=True)) == ["dino-colour", "fast"]
    assert "Unscored" in printed
    assert "Round 1 holds 1 frame." in printed
    assert study.rounds.get().assignments.get().prefill


def test_train_with_a_recipe_trains_only_that(trained):
    result = json.loads(lithotrace("train", "--study", trained[0].slug, "--recipe", "dino-colour", "--json"))
    assert ([model["recipe"] for model in result["models"]], result["round"]) == (["dino-colour"], None)
    with pytest.raises(CommandError, match="no recipe named 'x'"):
        lithotrace("train", "--study", trained[0].slug, "--recipe", "x")


def test_train_takes_settings_and_a_crashed_run_resumes_to_the_same_weights(trained, monkeypatch):
    study, steps = trained[0], []
    line = ["train", "--study", study.slug, "--recipe", "fast", "--set", "steps=4", "--set", "dino=no", "--json"]
    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(training, "_MOST_TIME_SAVING", math.inf)
    step = training.Training._step

    def die_once(loop, indices):
        steps.append(loop.done)
        return die() if steps == [0, 1, 2] else step(loop, indices)

    monkeypatch.setattr(training.Training, "_step", die_once)
    with transaction.atomic():
        crash(services.retrain(study=study, by=None, recipe="fast", settings={"steps": 4, "dino": False}))
        resumed, unbroken = (study.models.get(pk=json.loads(lithotrace(*line))["models"][0]["id"]) for _ in range(2))
        assert steps == [0, 1, 2, 2, 3, 0, 1, 2, 3]
        assert resumed.weights.read() == unbroken.weights.read()
        assert resumed.run.curves == unbroken.run.curves
        transaction.set_rollback(True)
    with pytest.raises(CommandError, match="NAME=VALUE"):
        lithotrace(*line, "--set", "steps")


def test_a_model_is_saved_as_onnx_with_its_card(trained, tmp_path):
    study, out = trained[0], tmp_path / "model.zip"
    lithotrace("models", "download", services.live_model(study.pk).pk, "--study", study.slug, "--out", out)
    with zipfile.ZipFile(out) as archive:
        graph, card = archive.read("model.onnx"), archive.read("README.md").decode()
    session = onnxruntime.InferenceSession(graph)
    scene, shape = synthetic.scene(7), session.get_inputs()[0].shape
    [chances] = session.run(None, {"pictures": cv2.resize(scene.picture, shape[2:0:-1])[None]})
    found, truth = cv2.resize(chances[0, 0], scene.picture.shape[1::-1]) > 0.5, scene.mask()
    assert masks.dice(found.sum(), truth.sum(), found[truth].sum()) > 0.8
    assert "    0  stone\n" in card
    assert str(tuple(shape)) in card
    assert os.fsencode(Path(training.__file__).parent) not in graph


def test_a_classifier_is_saved_with_a_card_whose_example_runs(trained, tmp_path, monkeypatch):
    study, scene = trained[0], synthetic.scene(7, "uric acid")
    monkeypatch.chdir(tmp_path)
    lithotrace("models", "download", services.live_model(study.pk, "composition").pk, "--study", study.slug)
    with zipfile.ZipFile(next(tmp_path.glob("composition-*.zip"))) as archive:
        archive.extractall()
    names = {"views": [(scene.picture, scene.mask())]}
    exec(Path("README.md").read_text().split("```")[1].removeprefix("python"), names)
    assert names["call"].likeliest == "uric acid"


def test_predict_finds_the_field_and_the_stone_in_a_larger_picture(predict, tmp_path):
    scene, margins = synthetic.scene(7, "uric acid"), ((10, 50), (300, 20))
    [row] = predict(save(tmp_path / "wide.png", np.pad(scene.picture, (*margins, (0, 0)))))
    found, truth = np.array(Image.open(tmp_path / "out/masks/wide.png")), np.pad(scene.mask(), margins)
    assert set(np.unique(found)) == {0, 1}
    assert masks.dice(found.sum(), truth.sum(), found[truth].sum()) > 0.9
    assert (row["file"], row["composition"], int(row["stone_area"])) == ("wide.png", "uric acid", found.sum())
    assert 0.6 <= float(row["confidence"]) < 1
    assert row["plaque_area"] == ""


def test_a_broken_file_fails_alone_and_equal_stems_keep_their_own_masks(predict, tmp_path):
    sizes = {"a.jpg": 100, "a.png": 110, "more/A.png": 120, "more/a-2.png": 130}
    for name, width in sizes.items():
        save(tmp_path / "in" / name, synthetic.scene(1, width=width, height=90).picture)
    (tmp_path / "in/broken.png").write_bytes((tmp_path / "in/a.png").read_bytes()[:200])
    (tmp_path / "in/notes.txt").write_text("Not a picture")
    output = io.StringIO()
    with pytest.raises(CommandError, match=r"broken\.png"):
        predict(tmp_path / "in", output=output)
    assert list(json.loads(output.getvalue())["failures"]) == ["broken.png"]
    rows = table(tmp_path / "out")
    assert {row["file"]: Image.open(tmp_path / "out" / row["mask"]).width for row in rows} == sizes
    assert {row["file"]: row["mask"] for row in rows}["more/a-2.png"] == "masks/a-2.png"


def test_a_data_sets_own_masks_are_neither_read_nor_overwritten(predict, tmp_path):
    folder = synthetic.write_dataset(tmp_path / "set", patients=1, frames=1)
    with pytest.raises(CommandError, match="did not write"):
        predict(folder, out=folder)
    for _ in range(2):
        assert [row["file"] for row in predict(folder, out=folder / "out")] == ["p001_00.png"]


def test_only_a_finished_run_replaces_the_last_and_none_of_its_masks_stay(predict, tmp_path, monkeypatch):
    first, second = (
        save(tmp_path / name, synthetic.scene(1, width=100, height=90).picture) for name in ("a.png", "b.png")
    )
    out, rows = tmp_path / "out", predict(first)
    (out / "masks/notes.txt").touch()
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(masks, "flatten", Mock(side_effect=MemoryError))
        predict(second)
    assert table(out) == rows
    predict(second)
    assert {path.name for path in out.rglob("*")} == {"predictions.csv", "masks", "b.png", "notes.txt"}


def test_a_file_that_fails_halfway_leaves_no_mask(predict, tmp_path, monkeypatch):
    monkeypatch.setattr("annotate.learning.files._Predictor._call", Mock(side_effect=Refusal("It breaks off.")))
    with pytest.raises(CommandError, match=r"a\.png"):
        predict(save(tmp_path / "a.png", synthetic.scene(1, width=100, height=90).picture))
    assert list((tmp_path / "out/masks").iterdir()) == []


def test_a_video_gets_a_mask_for_each_chosen_frame_and_one_composition(predict, tmp_path):
    rows = predict(synthetic.write_video(tmp_path / "clip.mp4", synthetic.Clip(6), seconds=3, rate=5))
    assert [row["mask"] for row in rows] == [f"masks/clip_{row['time_ms']}ms.png" for row in rows]
    assert len({row["confidence"] for row in rows}) == 1
    assert rows[0]["composition"] == "whewellite"


def test_each_model_gets_the_encoder_that_it_was_trained_with(trained, predict, tmp_path, monkeypatch):
    other, seen, describe = next(name for name in variants.VARIANTS if name != variants.DEFAULT), [], features.describe
    monkeypatch.setattr(features, "describe", lambda each: seen.append(each.shot.variant.name) or describe(each))
    with transaction.atomic():
        trained[0].models.filter(task="composition").update(encoder=other)
        predict(save(tmp_path / "one.png", synthetic.scene(7).picture))
        transaction.set_rollback(True)
    assert seen == [other]


def test_predict_names_what_is_missing(predict, tmp_path):
    with pytest.raises(CommandError, match="no picture or video"):
        predict(tmp_path)
    with pytest.raises(CommandError, match="no file or folder"):
        predict(tmp_path / "absent")
    with pytest.raises(CommandError, match="no live model"):
        lithotrace("predict", tmp_path, "--study", factories.study().slug, "--out", tmp_path / "out")
