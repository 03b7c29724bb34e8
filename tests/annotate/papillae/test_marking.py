import pytest

from annotate.cases.models import Procedure
from annotate.learning import services as learning
from annotate.merging.services import merge_patients
from annotate.papillae import services
from annotate.papillae.models import Papilla
from annotate.review.services import corrections, decisions
from annotate.studies.models import Role
from annotate.tracing.services import queue, revisions
from mlcore import recipes
from mlcore.errors import Refusal
from mlcore.examples import Outline
from mlcore.segmentation import fast
from tests import factories

JSON = "application/json"


def choose(papilla, frame, role):
    return services.choose(papilla=papilla, recording=frame.recording, time_ms=0, user=None, role=role)


def test_a_marked_frame_is_the_next_to_trace_until_another_is_chosen(study, tracer, marked):
    spare = factories.frame(study)
    (first, frame), (second, other) = marked(), marked()
    assert [str(first), str(second)] == ["Left upper 1", "Left upper 2"]
    with pytest.raises(Refusal, match="already represents left upper 2"):
        choose(first, other, Role.TRACER)
    choose(first, spare, Role.TRACER)
    assert list(study.assignments.values_list("frame", flat=True)) == [other.pk, spare.pk]
    assert study.frames.get(pk=frame.pk).status == "new"
    assert queue.take_next(study=study, tracer=tracer).frame == other


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"number": 1}, "is marked already"),
        ({"number": 21}, "less than or equal to 20"),
        ({"pole": "top"}, "valid"),
        ({"side": "right"}, "was on the left kidney"),
    ],
)
def test_a_bad_mark_leaves_nothing(client, study, tracer, marked, change, cause):
    marked()
    Procedure.objects.update(side="left")
    client.force_login(tracer)
    given = {"time_ms": 0, "side": "left", "pole": "upper"} | change
    answer = client.post(f"/api/recordings/{factories.frame(study).recording_id}/papillae/", given, JSON)
    assert (answer.status_code, cause in answer.text, Papilla.objects.count()) == (400, True, 1)


def test_a_frame_of_another_patient_cannot_represent_it(study, marked):
    with pytest.raises(Refusal, match="another procedure"):
        choose(marked()[0], factories.frame(study, patient="p2"), Role.ADMIN)


def test_a_plaque_outside_any_papilla_is_flagged_everywhere(client, study, tracer, reviewer, shapes):
    frame = factories.frame(study)
    stray = factories.shape(frame, (5, 40, 9, 44), label="plaque", number=9)
    tracing = factories.submitted(frame, tracer, [*shapes(frame, 5), stray])
    flag, revision = "A plaque lies outside any papilla", str(tracing.head_id)
    client.force_login(reviewer)
    for address in ("/studies/{}/review/", "/studies/{}/review/sheet/", "/api/studies/{}/review/"):
        assert flag in client.get(address.format(study.slug)).text
    assert 'class="stray" cx="7" cy="42"' in client.get(f"/studies/{study.slug}/review/").text
    assert flag in client.post(f"/api/revisions/{revision}/approve/").json()["detail"]
    many = client.post(f"/api/studies/{study.slug}/review/approve/", {"revisions": [revision]}, JSON).json()
    assert flag in many["refused"][revision] and not study.tracings.approved()
    # One that only borders the papilla is how an object map has it.
    mended = revisions.Content([*shapes(frame, 5), factories.shape(frame, (5, 25, 9, 29), label="plaque", number=9)])
    saved = corrections.save(tracing=tracing, reviewer=reviewer, base=tracing.head_id, content=mended)
    corrections.approve(tracing=tracing, reviewer=reviewer, revision=saved.pk)


def test_two_representative_frames_are_flagged_until_a_reviewer_keeps_one(
    client, study, tracer, reviewer, marked, shapes, coverage
):
    (papilla, first), second = marked(), factories.frame(study)
    factories.approved(first, shapes(first, 2))
    choose(papilla, second, Role.TRACER)
    head = factories.submitted(second, tracer, shapes(second, 8)).head
    assert coverage(first.patient)["measured"]["plaque"]["mean_percent"] == 2
    [flag] = client.get(f"/api/studies/{study.slug}/review/").json()["results"][0]["tracings"][0]["flags"]
    with pytest.raises(Refusal, match="Left upper 1 has more than one representative frame") as refusal:
        decisions.approve(revision=head, reviewer=reviewer)
    assert flag == str(refusal.value)
    assert "Keep this one" in client.get(f"/studies/{study.slug}/papillae/{papilla.pk}/", follow=True).text
    with pytest.raises(Refusal, match="only a reviewer"):
        services.remove(papilla=papilla, user=tracer, role=Role.TRACER)
    choose(papilla, second, Role.REVIEWER)
    decisions.approve(revision=head, reviewer=reviewer)
    assert coverage(first.patient)["measured"]["plaque"]["mean_percent"] == 8


def test_a_study_defines_its_grades_and_cannot_drop_one_in_use(client, study, admin, marked):
    papilla, _ = marked()
    client.force_login(admin)
    page, address = f"/studies/{study.slug}/papillae/settings/", f"/api/papillae/{papilla.pk}/"
    client.post(page, {"high_plaque_percent": "2.5", "grades": "Pitting: 0, 1, 2\r\n\r\nContour: round,flat,"})
    assert client.get(f"/api/studies/{study.slug}/papillae/grades/").json() == {
        "high_plaque_percent": 2.5,
        "grades": [{"name": "Pitting", "choices": ["0", "1", "2"]}, {"name": "Contour", "choices": ["round", "flat"]}],
    }
    assert "is one of 0, 1, 2" in client.patch(address, {"grades": {"Pitting": "3"}}, JSON).text
    form = {"side": "right", "pole": "lower", "number": 2, "grade_0": "2", "grade_1": ""}
    assert (
        "Right lower 2 is saved" in client.post(f"/studies/{study.slug}/papillae/{papilla.pk}/", form, follow=True).text
    )
    assert client.get(address).json()["grades"] == {"Pitting": "2"}
    assert "regrade those papillae" in client.post(page, {"high_plaque_percent": 9, "grades": "Pitting: 0, 1"}).text
    study.refresh_from_db()
    assert (study.high_plaque_percent, study.attributes.count()) == (2.5, 2)


@pytest.mark.parametrize(("grade", "states"), [("1", ["two_frames", "not_traced"]), ("2", ["measured"] * 2)])
def test_merging_carries_papillae_and_overwrites_no_grade(marked, shapes, coverage, grade, states):
    (kept, frame), (moved, other) = marked(), marked(patient="typo")
    marked("left lower", patient="typo")
    for papilla, each, value in ((kept, frame, "1"), (moved, other, grade)):
        Papilla.objects.filter(pk=papilla.pk).update(grades={"Pitting": value})
        factories.approved(each, shapes(each))
    merge_patients(mistyped=other.patient, into=frame.patient, user=None)
    poles = [pole for kidney in coverage(frame.patient)["kidneys"] for pole in kidney["poles"]]
    papillae = [papilla for pole in poles for papilla in pole["papillae"]]
    assert [each["state"] for each in papillae][:2] == states
    assert {each["grades"].get("Pitting") for each in papillae} == {"1", grade, None}


class Segmenter:
    """Stands in for the network: it answers 6% of plaque on every frame."""

    def __init__(self, shapes):
        self.shapes, self.settings = shapes, {}

    def dump(self):
        return b"x"

    def predict(self, shot):
        found = {shape["label"]: shape["mask"] for shape in self.shapes(shot.frame, 6)}
        return Outline(found, dict.fromkeys(found, 0.1))


def test_the_live_model_prefills_estimates_and_is_scored(
    client, study, tracer, marked, shapes, coverage, run_jobs, monkeypatch
):
    monkeypatch.setattr(fast, "train", lambda *_, **__: Segmenter(shapes))
    monkeypatch.setattr(fast, "load", lambda *_: Segmenter(shapes))
    for patient, split, percent in [("a", "train", 1), ("b", "test", 4), ("c", "test", 6), ("d", "test", 10)]:
        frame = factories.frame(study, patient=patient, split=split)
        factories.approved(frame, shapes(frame, percent))
    (_, early), (_, blind) = marked(), marked()
    blind.assignments.update(blind=True)
    run_jobs(pk=learning.retrain(study=study, by=None, recipe="fast").pk)
    _, late = marked()
    run_jobs(handler__startswith="annotate.papillae")
    prefills = [len(queue.open_frame(frame=each, tracer=tracer).prefill) for each in (early, blind, late)]
    assert prefills == [2, 0, 2]

    found = coverage(early.patient)
    assert (found["measured"], found["state"]) == (None, "not_traced")
    assert (found["model_estimate"]["papillae"], found["model_estimate"]["plaque"]["mean_percent"]) == (2, 6)
    report = client.get(f"/studies/{study.slug}/papillae/patients/{early.patient_id}/").text
    assert "6.00%" in report.partition("Model estimates, not approved")[2]
    assert "6.00%" not in report.partition("Model estimates, not approved")[0]

    page = client.get(learning.live_model(study.pk, recipes.SEGMENTATION).get_absolute_url())
    [plaque] = page.context["tables"][0]["coverage"]
    assert (plaque["error"]["value"], plaque["same_side"]) == (2, 2)
    assert plaque["baseline_error"]["value"] == pytest.approx(17 / 3)
    assert "Coverage on test patients" in page.text and "1 of 1 found" in page.text
