import pytest
from rest_framework.test import APIClient


@pytest.fixture
def post():
    """Posts JSON to the API as a user."""

    def send(user, path, **body):
        client = APIClient()
        client.force_authenticate(user)
        return client.post(f"/api/{path}/", body, format="json")

    return send
