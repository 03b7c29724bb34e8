"""Keeps benchmarks and tests away from the database, broker and bucket of an installation on the same host."""

import os

_SETTINGS = ("LITHOTRACE_", "DATABASE_URL", "CELERY_")
_HARMLESS = ("LITHOTRACE_WEIGHTS", "LITHOTRACE_CACHE", "LITHOTRACE_TEST_")


def scratch_environment(home: str) -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_HARMLESS) or not name.startswith(_SETTINGS)
    }
    # Playwright's synchronous API runs an event loop in the thread that also queries the database.
    return kept | {"LITHOTRACE_HOME": home, "LITHOTRACE_TIME_ZONE": "UTC", "DJANGO_ALLOW_ASYNC_UNSAFE": "1"}
