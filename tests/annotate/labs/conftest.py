import pytest

from annotate.cases.models import Patient
from annotate.labs.services.results import specimen_for


@pytest.fixture
def patients(study):
    return Patient.objects.bulk_create(Patient(study=study, code=f"P-00{n}", split="train") for n in (1, 2, 3))


@pytest.fixture
def specimen(patients):
    return specimen_for(patient=patients[0])
