import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import escape

from annotate.labs.services import record_patient_result
from annotate.review.services import decisions
from annotate.studies.models import Role
from tests import factories
from tests.reviewing import double_read, waiting

STUDY = "/studies/{study}/"
READS = {
    **dict.fromkeys(
        [STUDY + page for page in ("", "glance/", "dashboard/", "frames/", "frames/{frame}/")], Role.TRACER
    ),
    **dict.fromkeys([f"/api{STUDY}frames/", f"/api{STUDY}statistics/", "/api/frames/{frame}/history/"], Role.TRACER),
    "/api/revisions/{revision}/": Role.TRACER,
    **dict.fromkeys([f"{STUDY}review/{page}" for page in ("", "cards/", "sheet/", "agreement/")], Role.REVIEWER),
    **dict.fromkeys([f"/api{STUDY}review/", f"/api{STUDY}review/agreement/"], Role.REVIEWER),
}
DECISIONS = [
    *(f"{STUDY}review/sheet/", f"{STUDY}frames/", "/frames/{frame}/reopen/", "/reviews/{review}/undo/"),
    *(f"/api{STUDY}review/approve/", f"/api{STUDY}frames/actions/", "/api/frames/{frame}/reopen/"),
    *("/api/revisions/{revision}/approve/", "/api/revisions/{revision}/return/", "/api/reviews/{review}/undo/"),
    *("/api/tracings/{tracing}/correction/" + step for step in ("", "revisions/", "approve/")),
]
RESTORES = ["/revisions/{revision}/restore/", "/api/revisions/{revision}/restore/"]


def names(tracing, **more):
    own = {"study": tracing.study.slug, "frame": tracing.frame_id, "tracing": tracing.pk, "revision": tracing.head_id}
    return own | more


def test_each_address_turns_away_strangers_and_lower_roles(study, tracer, reviewer, client):
    tracing = waiting(study, tracer)
    ids = names(tracing, review=decisions.approve(revision=tracing.head, reviewer=reviewer).pk)

    def statuses():
        reads = {address: client.get(address.format(**ids)).status_code for address in READS}
        return reads, {client.post(address.format(**ids)).status_code for address in DECISIONS}

    reads, posts = statuses()
    assert set(reads.values()) == posts == {302, 401}
    client.force_login(factories.member(factories.study(), Role.ADMIN))
    reads, posts = statuses()
    assert set(reads.values()) == posts == {client.post(each.format(**ids)).status_code for each in RESTORES} == {404}
    client.force_login(tracer)
    assert statuses() == ({address: 200 if role == Role.TRACER else 403 for address, role in READS.items()}, {403})
    client.force_login(reviewer)
    reads, posts = statuses()
    assert set(reads.values()) == {200}
    assert not posts & {401, 403, 404}


@pytest.mark.parametrize("is_approved", [False, True])
def test_a_tracer_sees_neither_other_tracings_nor_lab_results(study, tracer, other, reviewer, client, is_approved):
    own, theirs = double_read(study, tracer, other)
    record_patient_result(patient=own.frame.patient, user=reviewer, text="100% cystine")
    if is_approved:
        decisions.approve(revision=theirs.head, reviewer=reviewer)
    mask = theirs.head.shapes.get().mask
    secrets = [escape(mask), json.dumps(mask)[1:-1], other.username, str(theirs.head_id), "cystine"]

    def everything(user):
        client.force_login(user)
        return "".join(client.get(address.format(**names(own))).text for address in READS)

    assert [secret for secret in secrets if secret in everything(reviewer)] == secrets
    seen = everything(tracer)
    assert escape(own.head.shapes.get().mask) in seen
    assert [secret for secret in secrets if secret in seen] == []
    page = f"/studies/{study.slug}/frames/{own.frame_id}/"
    for address in (f"/api/revisions/{theirs.head_id}/", f"{page}?revision={theirs.head_id}"):
        assert client.get(address).status_code == 404
    for address in (f"/api/revisions/{own.head_id}/", page):
        assert client.get(address, {"against": theirs.head_id}).status_code == 400
    assert {client.post(each.format(**names(theirs))).status_code for each in RESTORES} == {404}


def test_frames_with_unconfirmed_blanking_stay_out_of_review(study, tracer, reviewer, client):
    tracing = waiting(study, tracer)
    study.recordings.update(confirmed_at=None)
    client.force_login(reviewer)
    for address in (f"/api{STUDY}review/", f"/api{STUDY}frames/"):
        assert client.get(address.format(**names(tracing))).json()["results"] == []
    for address in (STUDY + "frames/{frame}/", "/api/frames/{frame}/history/", "/api/revisions/{revision}/"):
        assert client.get(address.format(**names(tracing))).status_code == 404
    for address in ("/api/revisions/{revision}/approve/", "/api/tracings/{tracing}/correction/"):
        assert client.post(address.format(**names(tracing))).status_code == 404
    assert sum(client.get(f"/api/studies/{study.slug}/statistics/").json()["frames"].values()) == 0


def test_query_counts_do_not_grow_with_the_study(study, tracer, other, reviewer, client):
    def add_work():
        double_read(study, tracer, other)
        decisions.approve(revision=waiting(study, tracer).head, reviewer=reviewer)
        return waiting(study, factories.member(study))

    def counts():
        found = {}
        for address in READS:
            with CaptureQueriesContext(connection) as queries:
                client.get(address.format(**ids))
            found[address] = len(queries)
        return found

    client.force_login(reviewer)
    ids = names(add_work())
    counts()
    before = counts()
    add_work()
    assert counts() == before


def test_a_comment_stays_text(study, tracer, reviewer, client):
    tracing = waiting(study, tracer)
    decisions.send_back(revision=tracing.head, reviewer=reviewer, comment="<b>bold</b>")
    factories.submitted(tracing.frame, tracer)
    client.force_login(reviewer)
    for page in ("review/", f"frames/{tracing.frame_id}/"):
        assert "&lt;b&gt;bold" in client.get(f"/studies/{study.slug}/{page}").text
