from datetime import timedelta

import pytest
from allauth.mfa.totp.internal import auth as totp
from django.contrib.sessions.models import Session
from django.db import DatabaseError, transaction
from django.urls import reverse
from django.utils import timezone
from knox.models import AuthToken

from annotate.accounts import services
from annotate.accounts.models import AuditEvent, Invitation, User
from annotate.jobs.services import enqueue
from annotate.studies.models import Membership, Role
from mlcore.errors import Refusal
from tests import factories
from tests.annotate.jobs.handlers import ADD

SIGN_UP = {"username": "admin", "password1": "long enough to keep", "password2": "long enough to keep"}


@pytest.fixture(autouse=True)
def quick_hashing(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


def test_the_first_admin_comes_from_the_newest_link_alone(client, db):
    old, new = services.invite_first_admin(), services.invite_first_admin()
    assert client.post(old, SIGN_UP).status_code == 404
    assert client.post(new, SIGN_UP).status_code == 302
    assert User.objects.get().is_superuser
    assert services.invite_first_admin() is None


def test_an_expired_link_is_dead(client, study):
    link = services.invite(study=study, role=Role.TRACER, by=None)
    Invitation.objects.update(expires_at=timezone.now())
    assert client.post(link, SIGN_UP).status_code == 404


def test_an_invitation_gives_its_role_and_never_lowers_one(client, study, reviewer):
    client.force_login(reviewer)
    for offered, kept in [(Role.TRACER, Role.REVIEWER), (Role.ADMIN, Role.ADMIN)]:
        client.post(services.invite(study=study, role=offered, by=None))
        assert reviewer.memberships.get().role == kept
    assert not User.objects.get().is_superuser


def test_a_token_works_until_it_is_revoked(client, study, tracer):
    client.force_login(tracer)
    token = client.post("/account/", {"create_token": "1"}).context["new_token"]
    script = type(client)(headers={"Authorization": f"Token {token}"})
    assert [each["slug"] for each in script.get("/api/studies/").json()] == [study.slug]
    client.post("/account/revoke-token/", {"key": tracer.auth_token_set.get().token_key})
    assert script.get("/api/studies/").status_code == 401


def test_guessing_locks_the_account_under_every_spelling_until_it_has_a_new_password(client, tracer):
    tracer.username = "admin"
    tracer.set_password("long enough to keep")
    tracer.save()
    for _ in range(10):
        client.post("/sign-in/", {"login": "admin", "password": "wrong"})
    for name in ("admin", "ADMIN", "adm\N{LATIN SMALL LETTER DOTLESS I}n"):
        assert "Too many failed" in client.post("/sign-in/", {"login": name, "password": "long enough to keep"}).text
    assert AuditEvent.objects.filter(action="failed to sign in", actor=tracer).count() == 10
    new = "another that is long"
    client.post(client.get(services.recover(tracer)).url, {"new_password1": new, "new_password2": new})
    assert client.post("/sign-in/", {"login": "admin", "password": new}).status_code == 302


def test_a_sign_in_clears_away_expired_ones(client, tracer):
    Session.objects.create(session_key="old", expire_date=timezone.now() - timedelta(days=1))
    client.force_login(tracer)
    assert not Session.objects.filter(session_key="old").exists()


def test_the_audit_log_only_grows(study):
    events = AuditEvent.objects.filter(study=study, action="created")
    for change in (events.delete, lambda: events.update(action="x")):
        with pytest.raises(DatabaseError), transaction.atomic():
            change()
    assert events.count() == 1


def test_admins_search_the_audit_log(client, study, admin, tracer):
    outsider = factories.member(factories.study())
    for user in (outsider, tracer, admin):
        client.force_login(user)
    found = client.get(f"/api/studies/{study.slug}/audit/", {"action": "signed"}).json()["results"]
    assert [event["actor"] for event in found] == [tracer.username, admin.username]
    page = client.get(f"/studies/{study.slug}/settings/audit/", {"who": tracer.username})
    assert [event.action for event in page.context["events"]] == ["signed in"]


def test_a_password_link_works_once(client, admin, tracer):
    link = services.reset_link(tracer, by=admin)
    form = client.get(link).url
    client.post(form, {"new_password1": "long enough to keep", "new_password2": "long enough to keep"})
    assert client.post("/sign-in/", {"login": tracer.username.upper(), "password": "long enough to keep"}).url == "/"
    assert "no longer works" in client.get(link).text


@pytest.mark.parametrize("by_link", [True, False])
def test_a_new_password_ends_other_sessions_and_revokes_tokens(by_link, client, tracer):
    tracer.set_password("old")
    tracer.save()
    client.force_login(tracer)
    script = type(client)(headers={"Authorization": f"Token {AuthToken.objects.create(tracer)[1]}"})
    assert [each.get("/api/studies/").status_code for each in (client, script)] == [200, 200]
    owner, new = type(client)(), "long enough to keep"
    if by_link:
        owner.post(owner.get(services.recover(tracer)).url, {"new_password1": new, "new_password2": new})
    else:
        owner.force_login(tracer)
        owner.post("/account/password/", {"oldpassword": "old", "password1": new, "password2": new})
    assert [each.get("/api/studies/").status_code for each in (client, script)] == [401, 401]
    assert AuditEvent.objects.filter(action="set a password", actor=tracer).exists()


def test_changes_to_a_study_are_audited(client, study, admin):
    client.force_login(admin)
    services.invite(study=study, role=Role.TRACER, by=None)
    client.post(reverse("revoke-invitation", args=[study.slug, study.invitations.get().pk]))
    client.post(f"/api/studies/{study.slug}/labels/", {"name": "clot"})
    client.put(f"/api/studies/{study.slug}/protocol/", {"text": "Trace it."}, "application/json")
    events = AuditEvent.objects.filter(study=study, actor=admin).order_by("pk")
    assert [event.action for event in events] == ["revoked", "added", "revised"]


def test_an_admin_cannot_take_over_a_member_of_another_study(admin, tracer):
    Membership.objects.create(study=factories.study(), user=tracer, role=Role.ADMIN)
    with pytest.raises(Refusal, match="do not administer"):
        services.reset_link(tracer, by=admin)


def test_a_second_factor_is_asked_for_until_the_account_is_recovered(client, tracer):
    tracer.set_password("long enough to keep")
    tracer.save()
    secret = totp.generate_totp_secret()
    totp.TOTP.activate(tracer, secret)
    password = {"login": tracer.username, "password": "long enough to keep"}
    challenge = client.post("/sign-in/", password).url
    assert client.get("/api/studies/").status_code == 401
    assert client.get(challenge).status_code == 200
    code = totp.format_hotp_value(totp.hotp_value(secret, next(totp.yield_hotp_counters_from_time())))
    client.post(challenge, {"code": code})
    assert client.get("/api/studies/").status_code == 200
    services.recover(tracer)
    assert type(client)().post("/sign-in/", password).url == "/"


def test_activity_extends_a_sign_in_and_polling_does_not(client, study, admin):
    job = enqueue(ADD, study=study)
    client.force_login(admin)
    soon = timezone.now() + timedelta(minutes=1)
    Session.objects.update(expire_date=soon)
    assert client.get(f"/jobs/{job.pk}/progress/").status_code == 200
    assert Session.objects.get().expire_date == soon
    client.get("/api/studies/")
    assert soon + timedelta(minutes=55) < Session.objects.get().expire_date < soon + timedelta(minutes=61)
