"""Long-lived processes keep pictures, embeddings and reports in memory. They let go of them after a withdrawal."""

import sys
import threading
import time
from contextlib import suppress

from django.db import Error, connection

from annotate.withdrawal import files
from annotate.withdrawal.models import Withdrawal

SECONDS_BETWEEN_LOOKS = 10


def keep_watch() -> None:
    threading.Thread(target=_watch, daemon=True).start()


def look(before: list[bool] | None) -> list[bool]:
    """Gives what to pass next time. A withdrawal counts again when it finishes, as its jobs have stopped by then."""
    now = list(Withdrawal.objects.order_by("pk").values_list("finished", flat=True))
    if before is not None and now != before:
        _clear_caches()
    if not all(now):
        files.resume()
    return now


def _watch() -> None:
    seen = None
    while True:
        with suppress(Error):
            seen = look(seen)
        connection.close()
        time.sleep(SECONDS_BETWEEN_LOOKS)


def _clear_caches() -> None:
    """Every one, so that a new cache cannot be overlooked. The price is loading the networks once more."""
    for name, module in list(sys.modules.items()):
        if name.startswith(("annotate.", "mlcore.")):
            for value in list(vars(module).values()):
                if hasattr(type(value), "cache_clear"):
                    value.cache_clear()
