from django.contrib.postgres.fields import ArrayField
from django.db import models


class Withdrawal(models.Model):
    """Storage cannot join the transaction that deletes a patient's rows, so this remembers what is still to go."""

    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="withdrawals")
    files = ArrayField(models.TextField())
    """Emptied once they are deleted."""
    finished = models.BooleanField(default=False)
    asked_at = models.DateTimeField(auto_now=True)
    """When a job was last asked to delete them."""
