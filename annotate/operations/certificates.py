"""The certificate with which `up --host` serves colleagues."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from annotate.runtime import home
from mlcore.errors import Refusal

VALIDITY = timedelta(days=825)
"""The longest that Apple's systems accept."""


def ensure(names: list[str]) -> tuple[Path, Path]:
    """The certificate and key in the data folder's `tls`. If there are none, a self-signed pair is made."""
    certificate, key = home.folder("tls") / "certificate.pem", home.folder("tls") / "key.pem"
    if not certificate.exists() and not key.exists():
        private = ec.generate_private_key(ec.SECP256R1())
        subject, now = x509.Name.from_rfc4514_string("CN=Lithotrace"), datetime.now(UTC)
        signed = (
            x509.CertificateBuilder(subject, subject, private.public_key(), x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + VALIDITY - timedelta(days=1))
            .add_extension(x509.SubjectAlternativeName([_as_name(name) for name in names]), critical=False)
            .sign(private, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        key.write_bytes(private.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        certificate.write_bytes(signed.public_bytes(pem))
    try:
        # The web server would only fail at each start, again and again.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise Refusal(
            f"{certificate} and {key} must be a certificate and its own key, as PEM and without a password."
        ) from error
    return certificate, key


def fingerprint(certificate: Path) -> str:
    return x509.load_pem_x509_certificate(certificate.read_bytes()).fingerprint(hashes.SHA256()).hex(":")


def _as_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name.strip("[]")))
    except ValueError:
        return x509.DNSName(name)
