"""Getting in: by invitation only."""

import hashlib
import secrets
from datetime import timedelta

from allauth.mfa.models import Authenticator
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode
from knox.models import AuthToken

from annotate.accounts import audit
from annotate.accounts.models import Invitation, User
from annotate.studies.models import Membership, Role, Study
from mlcore.errors import Refusal

VALIDITY = timedelta(days=7)


@transaction.atomic
def invite(*, study: Study | None, role: Role, by: User | None) -> str:
    """The path of a link that works once. Only its hash is stored, so it cannot be shown again."""
    token = secrets.token_urlsafe(24)
    invitation = Invitation.objects.create(
        token_hash=_hash(token), study=study, role=role, invited_by=by, expires_at=timezone.now() + VALIDITY
    )
    audit.record("invited", invitation, by=by, study_id=invitation.study_id)
    return f"/join/{token}/"


@transaction.atomic
def invite_first_admin() -> str | None:
    """None once there is an admin. Each call ends the link of the last."""
    Invitation.objects.filter(study=None).delete()
    if User.objects.filter(is_superuser=True).exists():
        return None
    return invite(study=None, role=Role.ADMIN, by=None)


@transaction.atomic
def revoke(invitations: QuerySet[Invitation], *, by: User) -> None:
    for invitation in invitations:
        audit.record("revoked", invitation, by=by, study_id=invitation.study_id)
        invitation.delete()


def usable_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now())


def find_invitation(token: str) -> Invitation | None:
    return usable_invitations().filter(token_hash=_hash(token)).first()


@transaction.atomic
def accept(*, invitation: Invitation, user: User) -> None:
    """Use the link up, for a new user or one who has an account. It never lowers a role."""
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise Refusal("This link has just been used. Ask for a new one.")
    user.is_superuser |= invitation.study is None
    user.save()
    if invitation.study:
        membership, _ = Membership.objects.get_or_create(
            study=invitation.study, user=user, defaults={"role": invitation.role}
        )
        membership.role = max(membership.role, invitation.role)
        membership.save()
    audit.record("joined", user, by=user, study_id=invitation.study_id)


def reset_link(user: User, *, by: User | None) -> str:
    """The path of a link that sets a password once. Whoever holds it can become the user, so `by` must outrank them."""
    if by and not by.is_superuser:
        administered = by.memberships.filter(role=Role.ADMIN).values("study")
        if user.is_superuser or user.memberships.exclude(study__in=administered).exists():
            raise Refusal(f"{user.username} is in a study that you do not administer. Ask this installation's admin.")
    audit.record("made a password link", user, by=by, study_id=None)
    return reverse(
        "reset", args=[urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
    )


@transaction.atomic
def after_new_password(user: User) -> None:
    """Whoever had the old password may have made a token. Django ends the sessions, which carry a hash of it."""
    AuthToken.objects.filter(user=user).delete()
    audit.record("set a password", user, by=user, study_id=None)


@transaction.atomic
def recover(user: User) -> str:
    Authenticator.objects.filter(user=user).delete()
    return reset_link(user, by=None)


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
