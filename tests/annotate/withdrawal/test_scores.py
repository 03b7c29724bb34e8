from annotate.learning import snapshots
from annotate.withdrawal import learnt
from tests import factories


def test_the_points_of_the_coverage_plot_go_from_the_patients_split_alone(study):
    frame = factories.frame(study, patient="p1", split="test")
    factories.approved(frame)
    scored = {"plaque": {"dice": None, "coverage": {"pairs": [[7.0, 6.5]]}}}
    version = study.models.create(
        snapshot=snapshots.take(study).save(),
        task="segmentation",
        recipe="fast",
        number=1,
        seed=0,
        seconds=1,
        settings={},
        versions={},
        scores={"validation": scored, "test": scored},
    )
    learnt.forget(frame.patient)
    version.refresh_from_db()
    assert version.scores == {"validation": scored, "test": {"plaque": {"dice": None}}}
