"""Making the next pictures while the last is still in use. PyAV and OpenCV let other threads run as they work."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
_MOST_AHEAD = 4


@contextmanager
def ahead(items: Iterator[Item]) -> Iterator[Iterator[Item]]:
    """The same items, none of which may be None, drawn by a thread that has stopped by the end of the block."""
    thread = ThreadPoolExecutor(1)

    def taken() -> Iterator[Item]:
        coming = deque(thread.submit(next, items, None) for _ in range(_MOST_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item

    try:
        yield taken()
    finally:
        thread.shutdown(cancel_futures=True)
