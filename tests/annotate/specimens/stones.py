"""Stones of one colour each, on a grey wall."""

import numpy as np

from annotate.cases.models import Patient
from annotate.labs.services.results import record_result, specimen_for
from tests import factories

COLOURS = {"whewellite": (120, 50, 20), "uric acid": (240, 200, 60)}


def picture(looks, wall=90):
    pixels = np.full((48, 64, 3), wall, np.uint8)
    pixels[5:20, 10:30] = COLOURS[looks]
    return pixels


def known(study, lab, split="train", *, looks=None, frames=1, traced=True, scope="", wall=90):
    """A new patient's specimen. `lab` is its report, if it has one."""
    code = f"n{Patient.objects.count()}"
    for _ in range(frames):
        frame = factories.frame(study, picture(looks or lab, wall), patient=code, split=split)
        if traced:
            factories.approved(frame)
    frame.patient.procedures.update(scope=scope)
    specimen = specimen_for(patient=frame.patient)
    if lab:
        record_result(specimen=specimen, user=None, text=lab)
    return specimen
