import pytest

from tests import factories


@pytest.fixture
def other(study):
    """A second tracer."""
    return factories.member(study)


@pytest.fixture
def post(client, reviewer):
    """Posts JSON as the reviewer."""
    client.force_login(reviewer)
    return lambda address, **body: client.post(address, body, content_type="application/json")
