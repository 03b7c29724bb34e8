from typing import ClassVar

import pgtrigger
from django.contrib.auth.models import AbstractUser
from django.db import models
from django.db.models.functions import Lower

from annotate.studies.models import Role

BACKED_UP = "backed up"


class User(AbstractUser):
    """A superuser is an admin of every study, and the only one who creates studies."""

    class Meta:
        constraints = [models.UniqueConstraint(Lower("username"), name="one_user_per_name")]


class Invitation(models.Model):
    """A link that works once. With no study, it creates the first admin."""

    token_hash = models.CharField(max_length=64, unique=True)
    study = models.ForeignKey("studies.Study", models.CASCADE, null=True, related_name="invitations")
    role = models.PositiveSmallIntegerField(choices=Role)
    invited_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    expires_at = models.DateTimeField()


class AuditEvent(models.Model):
    """Who did what to which row. Only opaque ids, so that the log can outlive a withdrawn patient."""

    at = models.DateTimeField(auto_now_add=True)
    actor = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    study = models.ForeignKey("studies.Study", models.PROTECT, null=True, related_name="+")
    action = models.CharField(max_length=40)
    subject_type = models.CharField(max_length=40)
    subject_id = models.CharField(max_length=40)

    class Meta:
        indexes = [models.Index(fields=["study", "id"], name="backups", condition=models.Q(action=BACKED_UP))]
        triggers: ClassVar = [pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete)]
