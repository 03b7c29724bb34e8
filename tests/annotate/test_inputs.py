import pytest


@pytest.mark.parametrize(
    "value",
    [r'"a\u0000"', r'"\ud800"', r'{"\u0000": 1}', "1e999", str(2**63), "[" * 40 + "]" * 40, "[" * 10**5],
    ids=lambda value: value[:12],
)
def test_json_that_cannot_be_stored_is_refused(value, client, study, admin):
    client.force_login(admin)
    url = f"/api/studies/{study.slug}/patients/"
    assert client.post(url, '{"code": "p1", "more": 1}', "application/json").status_code == 200
    assert client.post(url, f'{{"code": "p1", "more": {value}}}', "application/json").status_code == 400


def test_so_are_queries_forms_and_addresses(client, study, admin):
    client.force_login(admin)
    assert client.get(f"/studies/{study.slug}/labs/", {"q": "\0"}).status_code == 400
    assert client.post("/account/revoke-token/", {"key": "\0"}).status_code == 400
    assert client.post(f"/api/frames/{10**30}/clicks/").json() == {"detail": "A number is too large."}
