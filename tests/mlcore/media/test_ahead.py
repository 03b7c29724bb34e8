import threading
from itertools import count

import pytest

from mlcore.errors import Refusal
from mlcore.media.ahead import ahead


def test_items_and_then_an_error_come_in_order():
    def damaged():
        yield from range(10)
        raise Refusal("Damaged.")

    seen = []
    with pytest.raises(Refusal, match="Damaged"), ahead(damaged()) as items:
        seen.extend(items)
    assert seen == list(range(10))


def test_nothing_reads_on_after_the_block_in_which_the_file_is_open():
    endless, before = count(), set(threading.enumerate())
    with ahead(endless) as items:
        assert next(items) == 0
    assert set(threading.enumerate()) <= before
    assert next(endless) <= 5
