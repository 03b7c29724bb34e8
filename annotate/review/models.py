from django.conf import settings
from django.db import models


class Review(models.Model):
    """A decision about one revision."""

    class Decision(models.TextChoices):
        APPROVED = "approved"
        RETURNED = "returned"
        REOPENED = "reopened"

    revision = models.ForeignKey("tracing.Revision", models.CASCADE, related_name="reviews")
    reviewer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    """None for `import --approve`."""
    decision = models.CharField(max_length=10, choices=Decision)
    comment = models.TextField(max_length=2000, blank=True)
    pin = models.JSONField(null=True)
    """The spot that the comment is about: x and y in frame pixels."""
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
