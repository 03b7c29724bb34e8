"""Signing in through OpenID Connect, against a small provider on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from annotate.accounts.models import User
from annotate.accounts.services import invite
from annotate.studies.models import Role


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        root = f"http://127.0.0.1:{self.server.server_port}"
        answers = {
            "/.well-known/openid-configuration": {
                "issuer": root,
                **{f"{name}_endpoint": f"{root}/{name}" for name in ("authorization", "token", "userinfo")},
                "token_endpoint_auth_methods_supported": ["client_secret_basic"],
            },
            "/token": {"access_token": "opaque", "token_type": "Bearer"},
            "/userinfo": {"sub": "42", "preferred_username": "urologist", "email": "urologist@example.org"},
        }
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answers[self.path]).encode())

    do_POST = do_GET


@pytest.fixture
def sign_in(settings):
    provider = HTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=provider.serve_forever, args=[0.01], daemon=True).start()
    where = {"server_url": f"http://127.0.0.1:{provider.server_port}"}
    app = {"provider_id": "hospital", "name": "the hospital", "client_id": "a", "secret": "b", "settings": where}
    settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [app]}}

    def through_provider(client):
        asked = parse_qs(urlsplit(client.post("/account/oidc/hospital/login/").url).query)
        return client.get(asked["redirect_uri"][0], {"code": "granted", "state": asked["state"][0]})

    yield through_provider
    provider.shutdown()


def test_only_the_invited_get_an_account(client, study, sign_in):
    assert "closed" in sign_in(client).text
    assert not User.objects.exists()

    assert "Continue with the hospital" in client.get(invite(study=study, role=Role.REVIEWER, by=None)).text
    sign_in(client)
    assert [(each.user.username, each.role) for each in study.memberships.all()] == [("urologist", Role.REVIEWER)]
    assert not study.invitations.exists()

    another_day = type(client)()
    sign_in(another_day)
    assert another_day.get(f"/api/studies/{study.slug}/").status_code == 200
