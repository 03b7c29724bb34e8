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


def test_a_token_pasted_with_its_quotation_marks_is_refused(client, db):
    quoted = "Token \N{LEFT-POINTING DOUBLE ANGLE QUOTATION MARK}abc"
    assert "not part of a token" in client.get("/api/studies/", headers={"Authorization": quoted}).json()["detail"]


@pytest.mark.parametrize("address", ["/sign-in/", "/api/studies/"])
def test_a_huge_form_is_refused_before_it_is_read(client, db, address):
    response = client.post(address, {"login": "a"}, CONTENT_LENGTH=str(10**10))
    assert (response.status_code, "MB" in response.text) == (413, True)


def test_a_shared_computer_keeps_no_page(client, study, admin):
    client.force_login(admin)
    assert client.get(f"/studies/{study.slug}/patients/")["Cache-Control"] == "no-store"
