import pytest
from PIL import Image

from annotate.cases.models import Batch
from annotate.cases.services import derived, get_patient, get_procedure, take_in
from mlcore.synthetic import Clip, write_video


@pytest.fixture(autouse=True)
def stored_files(settings, tmp_path):
    """Lists what is in a storage folder of this test's own."""
    settings.MEDIA_ROOT = tmp_path / "stored"
    return lambda: {path for path in (tmp_path / "stored").rglob("*") if path.is_file()}


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "SECRET.mp4", Clip(seed=1, text="DOE JANE"))


@pytest.fixture
def still(tmp_path):
    def write(seed=0, suffix="png", **looks):
        path = tmp_path / f"SECRET-{seed}.{suffix}"
        Image.fromarray(Clip(seed=1, text="DOE JANE", **looks).at(seed).picture).save(path)
        return path

    return write


@pytest.fixture
def batch(study):
    return Batch.objects.create(study=study)


@pytest.fixture
def take(study, batch):
    def take(path, patient="p1", batch=batch, **more):
        procedure = get_procedure(patient=get_patient(study=study, code=patient))
        return take_in(path=path, name=path.name, procedure=procedure, batch=batch, **more)

    return take


@pytest.fixture
def derive(run_jobs, django_capture_on_commit_callbacks):
    """Runs the waiting jobs that redo pictures and make playback copies, and what follows their commits."""

    def derive(**options):
        with django_capture_on_commit_callbacks(execute=True):
            run_jobs(handler__in=[derived.REDO.handler, derived.PLAYBACK.handler], **options)

    return derive
