"""The loop of a radiograph study, with the real stone finder on small generated films."""

import json

import numpy as np
import pytest
from django.db import transaction
from django.urls import reverse
from PIL import Image

from annotate.learning import policies, services, snapshots
from annotate.learning.management.commands import train
from annotate.learning.models import TrainingPolicy
from annotate.learning.scoring import finding
from annotate.rounds.models import Check
from annotate.rounds.services import check_all, findings
from annotate.studies.models import Role
from mlcore import masks, recipes
from mlcore.errors import Refusal
from mlcore.radiographs import searcher
from mlcore.synthetic import films
from tests import factories
from tests.annotate.learning.test_commands import lithotrace, table
from tests.film_files import write_dicom, write_films

SPLITS = ["train"] * 6 + ["validation"] * 3 + ["test"] * 3


def kub(seed):
    return films.kub(seed, 192, 240, ["kidney", "kidney", "bone"])


@pytest.fixture(scope="module")
def trained(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock(), transaction.atomic():
        study = factories.study(modality="radiograph")
        for number, split in enumerate(SPLITS):
            frame = factories.frame(study, kub(number).picture, patient=f"p{number}", split=split)
            factories.approved(frame, [factories.shape(frame, kub(number).mask())])
        for split in ("train", "test"):
            factories.frame(study, kub(len(split) + 20).picture, patient=f"new {split}", split=split)
        quick = {"steps": 100, "batch": 4}
        TrainingPolicy.objects.create(study=study, recipes={"segmentation": ["stone-finder", quick]})
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(recipes, "RADIOGRAPH_DEFAULTS", ("stone-finder",))
            printed = lithotrace("train", "--study", study.slug)
        yield study, printed
        transaction.set_rollback(True)


def test_each_modality_has_its_own_defaults_and_refuses_the_others_recipes(study):
    radiographs = factories.study(modality="radiograph")
    assert list(policies.default_recipes(radiographs)) == ["stone-finder", "tuned-clicks"]
    with pytest.raises(Refusal, match=r"not for radiograph studies. Choose from stone-finder, kub-resnet50"):
        services.retrain(study=radiographs, by=None, recipe="fast")
    with pytest.raises(Refusal, match="not for endoscopy studies"):
        services.retrain(study=study, by=None, recipe="stone-finder")


def test_a_film_with_only_its_stones_traced_says_nothing_of_its_bones(db):
    study = factories.study(modality="radiograph")
    frame = factories.frame(study, kub(0).picture, split="train")
    factories.approved(frame, [factories.shape(frame, kub(0).mask())])
    labels = snapshots.take(study)
    assert len(labels.frames["train"][0].masks) == 3
    assert list(finding.examples(labels)[0].masks) == [study.labels.get(name="stone").pk]


def test_train_prefills_the_next_round_with_a_heat_map_but_not_the_frames_that_score(trained, db):
    study, printed = trained
    assert "test sensitivity at one false alarm per image" in printed
    picked, drawn = (study.assignments.get(at_random=each) for each in (False, True))
    assert any((masks.decode(shape["mask"], 240, 192) & kub(25).mask()).any() for shape in picked.prefill)
    assert "Uncertainty" in picked.reason
    shown = findings(picked.frame)
    assert shown["heat"].startswith("data:image/png;base64,iVBOR")
    assert shown["candidates"][0]["confidence"] >= 0.5
    assert (drawn.prefill, findings(drawn.frame)) == ([], None)


def test_the_pages_show_both_curves_beside_the_baseline(trained, db, client):
    study = trained[0]
    client.force_login(factories.member(study, Role.ADMIN))
    page = client.get(services.live_model(study.pk).get_absolute_url())
    for each in page.context["tables"]:
        assert [[series.name for series in chart.series] for chart in each["charts"]] == [
            ["Segmenter 1", "Bright spots"]
        ] * 2
    assert "9 stones of 3 patients" in page.text
    assert "patch F1" in client.get(reverse("progress", args=[study.slug])).text
    form = client.get(reverse("new-run", args=[study.slug])).text
    assert "kub-resnet50" in form and "dino-colour" not in form


def test_a_finder_that_finds_less_does_not_go_live_and_folds_score_by_stone(trained, db):
    command = ("train", "--study", trained[0].slug, "--recipe", "stone-finder", "--set", "steps=1")
    assert "It did not go live: mean sensitivity" in lithotrace(*command)
    folded = json.loads(lithotrace(*command, "--folds", 2, "--json"))
    assert (folded["measure"], folded["baselines"]["Bright spots"]["count"]) == ("sensitivity", 18)


def test_the_verdict_is_printed_without_the_database_which_has_stopped_by_then(trained, db, django_assert_num_queries):
    command = train.Command()
    options = ["--study", trained[0].slug, "--recipe", "stone-finder", "--set", "steps=1"]
    result = command.run(**vars(command.create_parser("lithotrace", "train").parse_args(options)))
    with django_assert_num_queries(0):
        assert "To use it anyway" in command.describe(result)


def test_approved_labels_are_checked_by_a_finder_that_did_not_learn_from_them(trained, db, run_jobs, monkeypatch):
    monkeypatch.setattr(searcher, "_MOST_STEPS", 1)
    run_jobs(pk=check_all(study=trained[0], by=None)[0].pk)
    assert Check.objects.filter(study=trained[0], judge__contains="without this patient").count() == 2


def test_predict_takes_the_spacing_in_frames_csv_over_a_files_own(trained, db, tmp_path):
    folder = write_films(tmp_path / "in", 2, width=192, height=240)
    (folder / "frames.csv").write_text("file;spacing_mm\np001;0,25")
    lithotrace("predict", folder, "--study", trained[0].slug, "--out", tmp_path / "out")
    assert [float(row["spacing_x_mm"]) for row in table(tmp_path / "out")] == [0.25, pytest.approx(kub(0).spacing[0])]


def test_predict_writes_the_mask_and_the_candidates_of_a_dicom(trained, db, tmp_path):
    source = write_dicom(tmp_path / "film.dcm", kub(30), inverted=True)
    lithotrace("predict", source, "--study", trained[0].slug, "--out", tmp_path / "out")
    [row] = table(tmp_path / "out")
    left, top, right, bottom = json.loads(row["candidates"])[0]["box"]
    found = np.asarray(Image.open(tmp_path / "out" / row["mask"])) == 1
    assert (found & kub(30).mask())[top:bottom, left:right].any()
