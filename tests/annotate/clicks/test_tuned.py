from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from annotate.clicks import answering
from annotate.learning import packages, services
from annotate.learning.shots import loaded
from annotate.tracing.models import Assignment
from annotate.tracing.services import queue
from mlcore import masks
from mlcore.clicks import tuning
from mlcore.errors import Refusal
from mlcore.evaluation import clicks
from mlcore.segmentation import fast
from tests import factories
from tests.annotate.learning.conftest import Planted


def add(study, split, patients):
    study.labels.update(within=None)
    for number in range(patients):
        frame = factories.frame(study, patient=f"{split}{number}", split=split)
        factories.approved(frame, [factories.shape(frame), factories.shape(frame, label="plaque", number=2)])


@pytest.fixture
def retrain(study, run_jobs):
    def run(**settings):
        run_jobs(pk=services.retrain(study=study, by=None, recipe="tuned-clicks", settings=settings).pk)
        return study.models.first()

    add(study, "train", 5)
    return run


@pytest.fixture
def tuned(study, retrain, monkeypatch):
    """Retrains with a stand-in that needs the given clicks for each label. The stock decoder needs 3."""
    ids = dict(study.labels.values_list("name", "pk"))

    def load(data, settings):
        return SimpleNamespace(settings=settings, decoder=Mock(needs=settings["needs"]), dump=lambda: b"")

    def needed(by, shape):
        return by.needs["prefill" if shape.start else str(shape.label)] if isinstance(by, Mock) else 3

    def run(stone, plaque=3, from_a_prefill=3):
        labels = [ids["stone"], ids["plaque"]]
        settings = {
            "labels": labels,
            "used_for": labels,
            "needs": {str(labels[0]): stone, str(labels[1]): plaque, "prefill": from_a_prefill},
        }
        monkeypatch.setattr(tuning, "train", lambda *_, **__: load(b"", settings))
        return retrain()

    monkeypatch.setattr(tuning, "load", load)
    monkeypatch.setattr(clicks, "needed", needed)
    yield run
    loaded.cache_clear()


def test_it_goes_live_only_with_fewer_clicks_on_validation_patients(study, tuned, client, admin):
    add(study, "test", 3)
    unscored = tuned(1)
    add(study, "validation", 3)
    equal, better, beaten = tuned(3), tuned(1, plaque=9), tuned(2)
    assert list(study.models.filter(live=True)) == [better]
    assert "2.50 clicks against 3.00 for the stock decoder and 2.00 for Click decoder 3" in beaten.verdict
    assert packages.label_names(better, "used_for") == ["stone"]
    assert (better.headline["value"], better.headline["baseline"], better.headline["split"]) == (2, 3, "test")

    client.force_login(admin)
    for version in (unscored, equal):
        with pytest.raises(Refusal, match="fewer clicks"):
            services.make_live(version=version, by=admin)
        assert "Promote" not in client.get(version.get_absolute_url()).text
    assert "Go back to the stock decoder" in client.get(better.get_absolute_url()).text
    services.make_live(version=beaten, by=admin)
    assert client.post(f"/api/studies/{study.slug}/models/stock-decoder/").status_code == 204
    assert not study.models.filter(live=True).exists()


def test_it_does_not_go_live_if_it_mends_the_segmenters_prefills_worse(study, tuned, run_jobs, monkeypatch):
    add(study, "validation", 3)
    planted = Planted(study.labels.get(name="stone").pk)
    monkeypatch.setattr(fast, "train", planted.train)
    monkeypatch.setattr(fast, "load", planted.load)
    run_jobs(pk=services.retrain(study=study, by=None, recipe="fast").pk)
    worse = tuned(1, from_a_prefill=4)
    assert not worse.live
    assert "From a pre-fill (3): 4.00 against 3.00 for the stock decoder." in worse.verdict
    assert tuned(1).live


def test_a_frame_keeps_the_decoder_that_it_came_with(study, tuned, tracer):
    add(study, "validation", 3)
    early, late = factories.frame(study), factories.frame(study)
    assert queue.open_frame(frame=early, tracer=tracer).decoder is None
    first = tuned(2)
    assert queue.open_frame(frame=early, tracer=tracer).decoder is None
    assert queue.open_frame(frame=late, tracer=tracer).decoder == first
    second = tuned(1)
    tracing = queue.take_next(study=study, tracer=tracer, besides=[early.pk])
    assert (tracing.frame, tracing.decoder) == (late, first)
    queue.release(tracing=tracing)
    assert queue.open_frame(frame=late, tracer=tracer).decoder == second

    # Its previews were seen, so the frame cannot score a model if it is drawn later.
    queue.release(tracing=tracing)
    drawn = queue.take_next(study=study, tracer=tracer, besides=[early.pk])
    assert (drawn.frame, drawn.scorable) == (late, False)


@pytest.mark.parametrize("kind", ["at_random", "blind"])
def test_frames_for_scoring_and_double_reads_get_the_stock_decoder(study, tuned, tracer, kind):
    add(study, "validation", 3)
    assert tuned(1).live
    queue.assign(study, [Assignment(frame=factories.frame(study), **{kind: True})])
    tracing = queue.take_next(study=study, tracer=tracer)
    assert (tracing.decoder, tracing.scorable, tracing.blind) == (None, kind == "at_random", kind == "blind")


def test_the_pinned_decoder_answers_its_tracer_for_its_labels_on_the_whole_field(
    study, retrain, run_jobs, client, tracer, reviewer, django_assert_num_queries
):
    version, stone = retrain(steps=3), study.labels.get(name="stone").pk
    assert version.weights.name.endswith(".onnx")
    version.settings["used_for"], version.live = [stone], True
    version.save()
    frame = factories.frame(study, np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8))
    queue.open_frame(frame=frame, tracer=tracer)

    def click(**body):
        response = client.post(f"/api/frames/{frame.pk}/clicks/", {"points": [[20, 12, 1]], **body}, "application/json")
        if response.status_code == 202:
            run_jobs()
            return click(**body)
        assert masks.decode(response.json()["masks"][0], 200, 300)[12, 20]
        return response.json()["masks"]

    client.force_login(reviewer)
    stock, zoomed = click(label=stone), click(label=stone, region=[0, 0, 50, 40])
    client.force_login(tracer)
    assert click() == click(label=study.labels.get(name="plaque").pk) == stock
    assert click(label=stone, region=[0, 0, 50, 40]) == zoomed
    with django_assert_num_queries(3):
        assert click(label=stone, region=[0, 0, 300, 200]) != stock
    answering._tuned.cache_clear()
