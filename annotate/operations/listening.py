"""Where the web server listens. Anything that other machines can reach is served over TLS."""

import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from django.conf import settings

from annotate.operations import certificates
from mlcore.errors import Refusal

SECONDS_TO_START = 120
_EVERYWHERE = "0.0.0.0"


@dataclass(frozen=True)
class Listener:
    host: str
    port: int
    names: list[str]
    """What visitors may call this server; the first is the one to print."""
    certificate_and_key: tuple[Path, Path] | None

    @property
    def address(self) -> str:
        return f"{'https' if self.certificate_and_key else 'http'}://{self.names[0]}:{self.port}"

    @property
    def environment(self) -> dict[str, str]:
        return {
            "LITHOTRACE_HOSTS": ",".join(self.names),
            "LITHOTRACE_TLS": "direct" if self.certificate_and_key else settings.TLS,
        }

    def wait_until_open(self) -> None:
        deadline = time.monotonic() + SECONDS_TO_START
        while time.monotonic() < deadline:
            with suppress(OSError):
                socket.create_connection(("127.0.0.1" if self.host == _EVERYWHERE else self.host, self.port)).close()
                return
            time.sleep(0.05)
        raise Refusal("The web server did not start. Its error is above.")


def choose(host: str, port: int) -> Listener:
    try:
        with socket.create_server((host, port)) as probe:
            bound = probe.getsockname()[0]
    except (OSError, OverflowError) as error:
        raise Refusal(f"Cannot listen on {host}:{port} ({error}). Is Lithotrace up already? Or try --port.") from error
    names = list(dict.fromkeys([*(_own_names() if bound == _EVERYWHERE else [host]), *settings.ALLOWED_HOSTS]))
    needs_tls = settings.TLS == "direct" or not (bound.startswith("127.") or settings.TLS == "proxy")
    return Listener(bound, port, names, certificates.ensure(names) if needs_tls else None)


def _own_names() -> list[str]:
    links = [link for interface in psutil.net_if_addrs().values() for link in interface]
    return [socket.gethostname(), socket.getfqdn(), *(link.address for link in links if link.family == socket.AF_INET)]
