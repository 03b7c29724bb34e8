import pytest

from annotate.studies.models import Role
from benchmarks.editor_driver import Editor
from tests import factories


@pytest.fixture
def study(server):
    return factories.study(double_read_percent=0)


@pytest.fixture
def tracer(study):
    return factories.member(study, Role.TRACER)


@pytest.fixture
def open_editor(open_page, study, tracer):
    def opened(query="", user=tracer, **options):
        return Editor(open_page(user, **options)).open(study.slug, query)

    return opened
