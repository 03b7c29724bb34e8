import os
import ssl
import subprocess
import sys
import urllib.request

import pytest

from annotate.operations import certificates
from annotate.runtime import home
from benchmarks.server import serving
from mlcore.errors import Refusal


def test_tls_is_served_with_a_certificate_for_the_address(installation):
    secured = installation(LITHOTRACE_TLS="direct")
    with serving(secured.environment, "--no-workers") as server:
        trust = ssl.create_default_context(cafile=secured.home / "tls/certificate.pem")
        response = urllib.request.urlopen(server.first_admin_link, context=trust)
    assert server.address.startswith("https://127.0.0.1:")
    assert "Secure" in response.headers["Set-Cookie"]
    assert response.headers["Strict-Transport-Security"] == "max-age=31536000"


def test_a_key_without_its_certificate_is_refused_and_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(home, "HOME", tmp_path)
    certificate, key = certificates.ensure(["localhost"])
    own = key.read_bytes()
    certificate.rename(certificate.with_suffix(".crt"))
    with pytest.raises(Refusal, match="its own key"):
        certificates.ensure(["localhost"])
    assert key.read_bytes() == own


def test_a_value_that_is_not_a_way_of_serving_tls_is_refused(installation):
    assert '"direct" or "proxy"' in installation(LITHOTRACE_TLS="off").attempt("up").stderr


def test_the_deployment_checks_are_clean_behind_tls():
    check = [sys.executable, "-m", "django", "check", "--deploy", "--fail-level=WARNING"]
    finished = subprocess.run(
        check,
        env=os.environ | {"LITHOTRACE_TLS": "proxy", "DJANGO_ALLOW_ASYNC_UNSAFE": ""},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
