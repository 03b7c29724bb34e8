from annotate.imports import demo
from annotate.labs.classes import specimen_classes
from annotate.papillae.cohort import patients_of
from annotate.studies.services import create_study


def test_the_demo_has_work_for_every_role_and_is_added_once(db, monkeypatch):
    monkeypatch.setattr(demo, "_WIDTH", 160)
    monkeypatch.setattr(demo, "_HEIGHT", 120)
    real = create_study(name="demo")
    study = demo.add_demo_study()
    assert study.synthetic and not real.frames.exists()
    frames = study.frames.released()
    assert set(frames.values_list("status", flat=True)) == {"new", "queued", "submitted", "approved"}
    truth = study.tracings.ground_truth()
    assert set(truth.values_list("frame__patient__split", flat=True)) == {"train", "validation", "test"}
    assert set(truth.values_list("head__shapes__label__name", flat=True)) == {"stone", "papilla", "plaque", "plug"}
    assert {known.name for known in specimen_classes(study).values()} == {"whewellite", "weddellite", "uric acid"}
    assert [each.measured.high_plaque for each in patients_of(study)[:2]] == [True, False]
    count = frames.count()
    assert demo.add_demo_study() == study and study.frames.count() == count
