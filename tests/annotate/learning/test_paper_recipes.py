import numpy as np
import pytest

from annotate.labs.services.results import record_patient_result
from annotate.learning import shots, snapshots
from tests import factories


@pytest.mark.parametrize(
    ("recipe", "settings"), [("xgboost", {"trees": 10}), ("vgg16", {"epochs": 2, "patches_per_frame": 1})]
)
def test_a_paper_recipe_trains_on_one_view_of_a_study_and_loads_again(study, retrain, recipe, settings):
    random = np.random.default_rng(0)
    for patient, name in enumerate(["whewellite", "uric acid"] * 2 + ["cystine"] * 2):
        picture = random.integers(100, 110 + 100 * (patient % 2), (48, 64, 1), np.uint8).repeat(3, axis=2)
        frame = factories.frame(study, picture, patient=f"p{patient}")
        view = "surface" if name == "cystine" else "section"
        factories.approved(frame, [factories.shape(frame, (5, 5, 45, 40), view=view)])
        record_patient_result(patient=frame.patient, user=None, text=name)
    retrain(recipe=recipe, settings=settings | {"view": "section"})
    version = study.models.get(recipe=recipe, live=True)
    assert (version.settings["left_out"], version.settings["fitted_patch_size"]) == ({"cystine": 0}, 32)
    call = shots.loaded(version).predict(snapshots.take(study).stones["train"][0].sightings)
    assert list(call.chances) == ["uric acid", "whewellite"]
