"""Getting in: by invitation only."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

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


def find_invitation(token: str) -> Invitation | None:
    return Invitation.objects.filter(token_hash=_hash(token), expires_at__gt=timezone.now()).first()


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


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
