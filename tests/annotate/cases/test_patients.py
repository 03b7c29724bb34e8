from collections import Counter

import numpy as np
import pytest

from annotate.cases.services import get_patient, get_procedure, get_specimen
from annotate.cases.services.patients import link_specimen, rename_patient, save_details
from annotate.labs.services import record_result
from annotate.merging.services import merge_patients
from mlcore.errors import Refusal
from tests import factories


def test_splits_stay_balanced_overall_and_within_each_class(study):
    classes = np.random.default_rng(0).choice(["com", "cod", "ua", "cystine"], 100, p=[0.5, 0.25, 0.17, 0.08])
    patients = [get_patient(study=study, code=f"p{n}", stratum=name) for n, name in enumerate(classes)]
    for name in [None, *set(classes)]:
        splits = [patient.split for patient in patients if name in (None, patient.stratum)]
        assert splits[0] == "train"
        for split, share in (("train", 0.7), ("validation", 0.15), ("test", 0.15)):
            assert abs(Counter(splits)[split] - share * len(splits)) <= 1.5


def test_a_split_is_given_once(study):
    patient = get_patient(study=study, code="Ab 1", split="test")
    assert get_patient(study=study, code=" aB\u00a0 1\u200b") == patient
    with pytest.raises(Refusal, match="never changes"):
        get_patient(study=study, code="ab 1", split="train")


@pytest.mark.parametrize("code", ["", " \0", "x" * 65])
def test_unusable_codes_are_refused(study, code):
    with pytest.raises(Refusal):
        get_patient(study=study, code=code)


def test_renaming_cannot_take_another_patients_code(study):
    first, _ = (get_patient(study=study, code=code) for code in "ab")
    rename_patient(patient=first, code="A", user=None)
    with pytest.raises(Refusal, match="merge"):
        rename_patient(patient=first, code="B", user=None)


@pytest.mark.parametrize(
    ("wrong", "right", "traced", "shared"),
    [
        ("train", "test", True, "train"),
        ("train", "validation", True, "train"),
        ("validation", "test", True, "validation"),
        ("test", "train", True, "train"),
        ("train", "test", False, "test"),
    ],
)
def test_a_patient_who_may_have_been_learnt_from_never_crosses_into_a_score(study, wrong, right, traced, shared):
    moved, stayed = factories.frame(study, patient="x1", split=wrong), factories.frame(study, patient="p1", split=right)
    if traced:
        factories.approved(moved)
    merge_patients(mistyped=moved.patient, into=stayed.patient, user=None)
    assert list(study.patients.values_list("code", "split")) == [("p1", shared)]
    assert stayed.patient.frames.count() == stayed.patient.procedures.get().recordings.count() == 2


def specimen_of(frame, text=None):
    specimen = get_specimen(procedure=frame.recording.procedure)
    link_specimen(recording=frame.recording, specimen=specimen, user=None)
    if text:
        record_result(specimen=specimen, user=None, text=text)
    return specimen


def test_merging_joins_recordings_to_the_result_under_the_right_code(study):
    moved, stayed = factories.frame(study, patient="x1"), factories.frame(study, patient="p1")
    wrong, right = specimen_of(moved), specimen_of(stayed, "cystine")
    save_details(row=wrong, user=None, size_mm=7, location="ureter", weight_mg=45)
    tracing = factories.approved(moved, [factories.shape(moved, specimen=wrong.pk)])
    merge_patients(mistyped=moved.patient, into=stayed.patient, user=None)
    right.refresh_from_db()
    assert (right.recordings.count(), right.size_mm, tracing.head.shapes.get().specimen) == (2, 7, right)
    assert (right.location, right.weight_mg) == ("ureter", 45)


def test_merging_keeps_two_results_apart(study):
    moved, stayed = factories.frame(study, patient="x1"), factories.frame(study, patient="p1")
    specimens = specimen_of(moved, "struvite"), specimen_of(stayed, "cystine")
    merged = merge_patients(mistyped=moved.patient, into=stayed.patient, user=None)
    assert merged.procedures.count() == 2
    assert [(row.lab_results.current().count(), row.recordings.count()) for row in specimens] == [(1, 1), (1, 1)]


def test_a_recording_links_only_to_its_own_procedures_specimen(study):
    other = get_specimen(procedure=get_procedure(patient=get_patient(study=study, code="p2")))
    with pytest.raises(Refusal, match="another procedure"):
        link_specimen(recording=factories.frame(study).recording, specimen=other, user=None)
