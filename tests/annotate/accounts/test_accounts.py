import pytest
from django.db import DatabaseError, transaction
from django.utils import timezone

from annotate.accounts import services
from annotate.accounts.models import AuditEvent, Invitation, User
from annotate.studies.models import Role

SIGN_UP = {"username": "admin", "password1": "long enough to keep", "password2": "long enough to keep"}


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


def test_guessing_passwords_locks_the_account(client, tracer, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    tracer.set_password("long enough to keep")
    tracer.save()
    for _ in range(settings.AXES_FAILURE_LIMIT):
        client.post("/sign-in/", {"username": tracer.username, "password": "wrong"})
    assert client.post("/sign-in/", {"username": tracer.username, "password": "long enough to keep"}).status_code == 429


def test_the_audit_log_only_grows(study):
    events = AuditEvent.objects.filter(study=study, action="created")
    for change in (events.delete, lambda: events.update(action="x")):
        with pytest.raises(DatabaseError), transaction.atomic():
            change()
    assert events.count() == 1
