"""The real product, started as a user starts it, and a real browser. The tests use these too."""

import json
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

from django.conf import settings
from django.test import Client

from annotate.accounts.models import User
from mlcore.errors import Refusal

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

_CSRF = "b" * 32
_OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@dataclass(frozen=True)
class Server:
    address: str
    first_admin_link: str | None
    process: subprocess.Popen[str]

    def cookies(self, user: User) -> dict[str, str]:
        client = Client()
        client.force_login(user)
        session = client.cookies[settings.SESSION_COOKIE_NAME]
        return {session.key: session.value, settings.CSRF_COOKIE_NAME: _CSRF}

    def headers(self, user: User) -> dict[str, str]:
        """What a signed-in browser sends with a JSON request."""
        cookies = "; ".join(f"{name}={value}" for name, value in self.cookies(user).items())
        return {"Cookie": cookies, "X-CSRFToken": _CSRF, "Content-Type": "application/json"}

    def page(self, browser: "Browser", user: User | None, **options: Any) -> "Page":
        """A tab in a browser profile of its own, signed in as the user."""
        context = browser.new_context(base_url=self.address, **{"viewport": {"width": 1366, "height": 768}, **options})
        if user:
            cookies = self.cookies(user).items()
            context.add_cookies([{"name": name, "value": value, "url": self.address} for name, value in cookies])
        return context.new_page()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def up_command(*options: str) -> list[str]:
    return [sys.executable, "-m", "annotate", "up", "--json", f"--port={free_port()}", *options]


@contextmanager
def serving(environment: dict[str, str] | None = None, *options: str, log: IO[bytes] | None = None) -> Iterator[Server]:
    """`lithotrace up` on a free loopback port; by default on this process's own data folder."""
    with subprocess.Popen(
        up_command(*options), stdout=subprocess.PIPE, stderr=log, text=True, env=environment
    ) as process:
        try:
            assert process.stdout
            yield Server(**json.loads(process.stdout.readline()), process=process)
        finally:
            process.terminate()
            process.communicate()


@contextmanager
def chromium() -> Iterator["Browser"]:
    """The system's Chromium, or else the one that `playwright install chromium` fetched."""
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        raise Refusal("This needs the test tools. In a checkout, `./run bench` installs them.") from None
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome")
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)
