from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.selection import interval
from mlcore import masks
from mlcore.errors import Refusal
from mlcore.examples import LoadedShot, Outline, TracedFrame
from mlcore.selection import STRATEGIES, disputes, looking, strategy
from mlcore.selection.pool import Look, Pool, shortlist


def pool(patients, looks=None, vectors=None, taken=()):
    size = len(patients)
    return Pool(
        patients=np.array(patients, np.int64),
        vectors=np.eye(size, dtype=np.float32) if vectors is None else np.array(vectors, np.float32),
        taken=np.isin(np.arange(size), taken),
        looks=[each if isinstance(each, Look) else Look(each) for each in looks or [0] * size],
    )


def clustered(*sizes):
    """Each cluster's first vector is its centre."""
    random = np.random.default_rng(0)
    return np.concatenate(
        [random.normal(size=64) + 0.5 * random.normal(size=(size, 64)) * (np.c_[:size] > 0) for size in sizes]
    )


def rows(name, *arguments):
    return [pick.row for pick in STRATEGIES[name].choose(*arguments)]


@pytest.mark.parametrize("name", STRATEGIES)
class TestEveryStrategy:
    @settings(max_examples=25, derandomize=True, deadline=None)
    @given(st.lists(st.tuples(st.integers(0, 3), st.floats(0, 1), st.booleans()), max_size=12), st.integers(0, 14))
    def test_picks_are_distinct_free_explained_and_repeatable(self, name, frames, count):
        taken = [row for row, frame in enumerate(frames) if frame[2]]
        looks = [Look(*[frame[1]] * 4, labels=[str(frame[0])]) for frame in frames]
        given_pool = pool([frame[0] for frame in frames], looks, taken=taken)
        picks = STRATEGIES[name].choose(given_pool, count, 1)
        assert len({pick.row for pick in picks}) == len(picks) == min(count, len(frames) - len(taken))
        assert all(pick.reason and pick.row not in taken for pick in picks)
        assert picks == STRATEGIES[name].choose(given_pool, count, 1)

    def test_the_seed_settles_ties_among_frames_without_vectors(self, name):
        blank = pool(range(20), vectors=np.zeros((20, 4)))
        assert len({tuple(rows(name, blank, 3, seed)) for seed in range(3)}) == 3


def test_an_unknown_strategy_is_refused_with_the_choices():
    with pytest.raises(Refusal, match="entropy"):
        strategy("best")


@pytest.mark.parametrize("name", ["entropy", "disagreement", "composition"])
def test_each_measure_ranks_by_itself(name):
    looks = [Look(*[1 - value] * 4)._replace(**{name: value}) for value in (0.2, 0.9, 0.5)]
    assert rows(name, pool([1, 1, 1], looks), 2, 0) == [1, 2]


def test_only_plain_chance_lets_a_long_recording_crowd_others_out():
    patients = [1] * 200 + [2, 3]
    drawn = {name: {patients[row] for row in rows(name, pool(patients), 3, 0)} for name in ("random", "spread")}
    assert drawn == {"random": {1}, "spread": {1, 2, 3}}


def test_diversity_goes_where_nothing_is_traced():
    picked = rows("diversity", pool(range(12), vectors=clustered(4, 4, 4), taken=[5]), 2, 0)
    assert sorted(row // 4 for row in picked) == [0, 2]


def test_clusters_give_their_centres_and_pass_over_outliers_and_what_is_traced():
    assert sorted(rows("clusters", pool(range(25), vectors=clustered(1, 6, 10, 8), taken=[20]), 2, 0)) == [1, 7]


class TestTheDefault:
    def test_doubt_orders_frames_that_are_equally_unlike(self):
        assert rows("balanced", pool(range(5), [0.3, 0.9, 0.01, 0.6, 0.1]), 3, 0) == [1, 3, 0]

    def test_one_doubted_cluster_does_not_take_every_pick(self):
        picked = rows("balanced", pool(range(15), [0.6] * 5 + [0.5] * 5 + [0.02] * 5, clustered(5, 5, 5)), 2, 0)
        assert [row // 5 for row in picked] == [0, 1]

    def test_a_rare_label_is_favoured_and_named(self):
        looks = [Look(0.5, labels=["stone"]), Look(0.35, labels=["stone", "plug"])] + [Look(labels=["stone"])] * 9
        [pick] = STRATEGIES["balanced"].choose(pool(range(11), looks, taken=range(2, 11)), 1, 0)
        assert (pick.row, "plug" in pick.reason) == (1, True)

    def test_spoilt_frames_and_near_duplicates_of_picked_and_traced_ones_are_dropped(self):
        vectors = [[1, 0, 0], [1, 0.01, 0], [0, 1, 0], [0, 1, 0.01], [0, 0, 1], [1, 0, 0], [1, 1, 1]]
        looks = [0.9, 0.5, 0, 0.7, 0.1, 0.2, Look(1, is_spoilt=True)]
        assert sorted(rows("balanced", pool([1, 1, 1, 1, 1, 2, 3], looks, vectors, taken=[2]), 7, 0)) == [0, 4, 5]

    def test_each_patient_is_capped_while_others_have_frames(self):
        patients = [1] * 20 + [2, 3, 4] * 4
        planted = pool(patients, [0.9] * 20 + [0.1] * 12)
        assert Counter(patients[row] for row in rows("balanced", planted, 8, 0))[1] == 3
        assert len(rows("balanced", planted, 30, 0)) == 30

    def test_a_fifth_is_left_to_chance(self):
        planted = pool(range(100), [0.9] * 10 + [0.01] * 90)
        picks = [pick for seed in range(5) for pick in STRATEGIES["balanced"].choose(planted, 10, seed)]
        drawn = [pick.row for pick in picks if "random" in pick.reason]
        assert len(drawn) == 10
        assert len({row for row in drawn if row >= 10}) >= 7


def test_the_shortlist_is_half_the_least_like_what_is_traced():
    planted = pool([1] * 42, vectors=clustered(40, 1, 1), taken=[0])
    assert sorted(shortlist(planted, 0, 4)[:2]) == [40, 41]
    assert sorted(shortlist(planted, 0, 99)) == list(range(1, 42))


def test_dark_bright_and_featureless_frames_are_spoilt():
    noise = np.random.default_rng(0).integers(60, 200, (48, 64, 3), np.uint8)
    pictures = [noise, noise // 12, noise // 40 + 250, np.full_like(noise, 128)]
    assert [looking.is_spoilt(LoadedShot(each)) for each in pictures] == [False, True, True, True]


def test_a_label_that_the_model_always_misses_is_not_disputed():
    shot, full, empty = (
        LoadedShot(np.zeros((4, 4, 3), np.uint8)),
        *(masks.encode(np.full((4, 4), on)) for on in (True, False)),
    )
    frames = [TracedFrame(shot, {1: full if number else empty, 2: full, 3: full}, number) for number in range(6)]
    found = disputes.findings(frames, [Outline({1: full, 2: empty}, {1: 0.25, 2: 0})] * 6)
    assert found[0] == (0.75, 1, 0)
    assert all(each.surprise == 0 for each in found[1:])


def test_the_benchmarks_interval_widens_with_both_seeds_and_patients():
    patients = np.repeat(np.arange(4), 50)
    by_patient, by_seed = np.tile(patients % 2, (4, 1)), np.tile(np.c_[:4] % 2, 200)
    for values in (by_patient, by_seed):
        assert interval(values, patients, "dice") == {"dice": 0.5, "low": 0, "high": 1}
    assert interval(np.tile([0, 1], (4, 100)), patients, "dice") == {"dice": 0.5, "low": 0.5, "high": 0.5}
