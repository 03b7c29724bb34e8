import numpy as np
import pytest

from annotate.cases.models import Frame
from annotate.learning import services
from annotate.rounds import choosing
from tests import factories
from tests.annotate.learning.conftest import planted  # noqa: F401


@pytest.fixture(autouse=True)
def small_rounds(study, monkeypatch):
    factories.approved(factories.frame(study, patient="traced"))
    monkeypatch.setattr(choosing, "TRAINING_FRAMES", 4)
    monkeypatch.setattr(choosing, "SCORING_FRAMES", 2)
    monkeypatch.setattr(services, "FEWEST_WAITING", 2)


@pytest.fixture
def plant(study, planted):  # noqa: F811
    """A frame with the given doubt. Those that share `looks` have the same vector, but for `noise`."""

    def make(patient, doubt=0.1, looks=None, noise=0, **options):
        frame = factories.frame(study, patient=patient, **options)
        planted.doubts[frame.pk] = doubt
        own = np.random.default_rng([1, Frame.objects.count()]).normal(size=256)
        vector = own if looks is None else np.random.default_rng(looks).normal(size=256) + noise * own
        Frame.objects.filter(pk=frame.pk).update(vector=vector.astype(np.float16).tobytes())
        return frame

    return make


@pytest.fixture
def retrain(study, planted, run_jobs):  # noqa: F811
    """Retrains, chooses the round, and gives the newest segmenter."""

    def run():
        services.retrain(study=study, by=None)
        run_jobs(queue="train")
        return study.models.filter(task="segmentation").first()

    return run
