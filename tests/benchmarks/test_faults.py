"""A few of the drills' kills, in an installation of their own."""

from benchmarks.faults import drills, kills


def test_the_full_plan_is_seeded_and_kills_everything_during_everything():
    plan = kills.plan(100)
    assert plan == kills.plan(100)
    assert sorted(map(plan.count, set(plan))) == [11] * 8 + [12]


def test_nothing_is_lost_when_the_web_server_the_database_and_a_worker_are_killed():
    plan = [("web", "saving"), ("database", "importing"), ("worker", "importing"), ("database", "saving")]
    outcome = drills.apart("kills", plan, False)
    assert {check: found for check, found in outcome["breaches"].items() if found} == {}
    assert sum(row["kills"] for row in outcome["figures"]["kills"]) == len(plan)
    assert outcome["acknowledged"]["edits"] > 20
