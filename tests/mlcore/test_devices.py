from concurrent.futures import ThreadPoolExecutor

import torch

from mlcore import devices


def test_working_side_by_side_leaves_other_threads_all_their_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    devices._halves.cache_clear()
    try:
        assert devices.side_by_side(torch.get_num_threads, torch.get_num_threads) == [2, 2]
        with ThreadPoolExecutor() as later:
            assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 4
    finally:
        torch.set_num_threads(before)
        devices._halves.cache_clear()
