import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlcore.selection import STRATEGIES
from mlcore.selection.pool import Pool, shortlist


def pool(patients, uncertainty=None, vectors=None, taken=()):
    size = len(patients)
    return Pool(
        patients=np.array(patients, np.int64),
        vectors=np.eye(size, dtype=np.float32) if vectors is None else np.array(vectors, np.float32),
        uncertainty=np.array(uncertainty or [0] * size, np.float32),
        taken=np.isin(np.arange(size), taken),
    )


def rows(name, *arguments):
    return [pick.row for pick in STRATEGIES[name](*arguments)]


@pytest.mark.parametrize("name", STRATEGIES)
class TestEveryStrategy:
    @settings(max_examples=40, derandomize=True, deadline=None)
    @given(st.lists(st.tuples(st.integers(0, 3), st.floats(0, 1), st.booleans()), max_size=12), st.integers(0, 14))
    def test_picks_are_distinct_free_explained_and_repeatable(self, name, frames, count):
        taken = [row for row, frame in enumerate(frames) if frame[2]]
        given_pool = pool([frame[0] for frame in frames], [frame[1] for frame in frames], taken=taken)
        picks = STRATEGIES[name](given_pool, count, 1)
        assert len({pick.row for pick in picks}) == len(picks) == min(count, len(frames) - len(taken))
        assert all(pick.reason and pick.row not in taken for pick in picks)
        assert picks == STRATEGIES[name](given_pool, count, 1)

    def test_a_long_recording_does_not_crowd_out_other_patients(self, name):
        patients = [1] * 30 + [2, 3]
        assert {patients[row] for row in rows(name, pool(patients), 3, 0)} == {1, 2, 3}

    def test_the_seed_settles_ties(self, name):
        assert len({tuple(rows(name, pool(range(20)), 3, seed)) for seed in range(3)}) == 3


def test_the_most_uncertain_come_first_spread_over_patients():
    planted = pool([1, 1, 1, 2, 3, 4], [0.9, 0.85, 0.8, 0.6, 0.01, 0.5])
    assert rows("uncertain", planted, 4, 0) == [0, 3, 5, 1]


def test_near_duplicates_of_picked_and_traced_frames_are_dropped():
    vectors = [[1, 0, 0], [1, 0.01, 0], [0, 1, 0], [0, 1, 0.01], [0, 0, 1], [1, 0, 0]]
    planted = pool([1, 1, 1, 1, 1, 2], [0.9, 0.8, 0, 0.7, 0.1, 0.2], vectors, taken=[2])
    assert rows("uncertain", planted, 6, 0) == [0, 5, 4]


def test_the_shortlist_is_what_is_least_like_the_frames_seen():
    vectors = np.float32([[1, 0.1, 0], [0, 1, 0], [0.1, 1, 0], [0.2, 0, 1]])
    assert shortlist(vectors, np.float32([[1, 0, 0]]), 2) == [1, 3]
    assert sorted(shortlist(vectors, np.zeros((0, 3), np.float32), 9)) == [0, 1, 2, 3]
