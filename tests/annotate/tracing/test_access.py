import pytest

from annotate.editor import urls
from annotate.tracing.services import queue
from tests import factories

_TRACERS_OWN = [route for route in urls.api if "correction" not in route.name]


@pytest.mark.parametrize("route", _TRACERS_OWN, ids=lambda route: route.name)
def test_endpoints_turn_away_strangers_and_other_tracers(client, study, tracer, route):
    frame = factories.frame(study)
    tracing = queue.open_frame(frame=frame, tracer=tracer)
    is_a_tracing = str(route.pattern).startswith("tracings")
    pk = tracing.pk if is_a_tracing else frame.pk
    url = "/api/" + str(route.pattern).replace("<int:pk>", str(pk)).replace("<slug:slug>", study.slug)
    ask = client.get if route.name in ("task", "score") else client.post

    assert ask(url).status_code == 401
    for user in [factories.member(factories.study()), *([factories.member(study)] if is_a_tracing else [])]:
        client.force_login(user)
        assert ask(url).status_code == 404
    client.force_login(tracer)
    assert ask(url).status_code in (200, 204, 400)


def test_the_editor_page_checks_what_its_address_names(client, study, tracer):
    page = f"/studies/{study.slug}/trace/"
    submitted = factories.submitted(factories.frame(study), tracer)
    assert client.get(page).status_code == 302
    client.force_login(tracer)
    answers = {
        "": 200,
        "?frame=x": 400,
        f"?frame={10**30}": 404,
        f"?frame={factories.frame(factories.study()).pk}": 404,
        f"?correct={submitted.pk}": 403,
    }
    assert {query: client.get(page + query).status_code for query in answers} == answers
    assert client.get(f"{page}?next=//elsewhere.invalid/").context["way_out"] == f"/studies/{study.slug}/"
