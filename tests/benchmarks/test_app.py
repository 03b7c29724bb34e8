"""Asks for every address in a small study and in a larger one. A new address is covered by being in the URL table."""

from benchmarks import app_addresses, app_rows

MOST_QUERIES_OF_A_READ = 45
"""Fewer than the rows on a page, so a query for each row shows even where both studies fill the page."""


def test_no_address_makes_more_queries_in_a_larger_study(db, tmp_path):
    world = app_addresses.make_world(tmp_path, 160, 120)
    app_rows.grow(world.pattern, 3)
    asks = list(app_addresses.asks(world))
    clients = {user: app_addresses.signed_in(user) for user in {ask.user for ask in asks}}

    def walk():
        answers = {ask.name: app_addresses.rolled_back(clients[ask.user], ask) for ask in asks}
        assert not [name for name, (status, _) in answers.items() if status == 500]
        return {name: len(queries) for name, (_, queries) in answers.items()}

    few = walk()
    app_rows.grow(world.pattern, 12)
    many = walk()
    assert len(many) > 250
    assert not {name: (few[name], count) for name, count in many.items() if count > few[name]}
    assert not {name: count for name, count in many.items() if name[:3] == "GET" and count > MOST_QUERIES_OF_A_READ}
