from typing import Any

from django.conf import settings
from django.db import models, transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver

from annotate.cases.models import Frame


class CachedEmbedding(models.Model):
    """A file in the bounded cache. The row is written after the file, so whoever finds the row finds the file whole."""

    frame = models.ForeignKey(Frame, models.CASCADE, related_name="cached_embeddings")
    pixel_hash = models.CharField(max_length=64)
    crop = models.JSONField()
    """The frame's crop, or the tile that a tracer zoomed in on."""
    encoder = models.CharField(max_length=40)
    file = models.FileField(max_length=200)
    size = models.PositiveIntegerField()
    wanted_until = models.DateTimeField(null=True)
    """A tracer asked for it, and until then it is the last to go."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["frame", "pixel_hash", "crop", "encoder"], name="one_embedding")]


@receiver(post_delete, sender=CachedEmbedding)
def _delete_file(instance: CachedEmbedding, **_: Any) -> None:
    # A signal, so that the file also goes when its frame or patient does.
    transaction.on_commit(lambda: instance.file.delete(save=False))


class DecoderGraph(models.Model):
    """A click decoder that a worker converted, for web processes, which have neither torch nor the weights."""

    encoder = models.CharField(max_length=40)
    revision = models.PositiveSmallIntegerField()
    file = models.FileField(max_length=200)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["encoder", "revision"], name="one_decoder_graph")]


class Propagation(models.Model):
    """A tracer's request to carry shapes from a frame to its neighbours."""

    frame = models.ForeignKey(Frame, models.CASCADE, related_name="+")
    shapes = models.JSONField()
    job = models.ForeignKey("jobs.Job", models.CASCADE, null=True, related_name="+")


class Suggestion(models.Model):
    """Carried shapes, which only the tracer who asked can see. They are in no tracing until that tracer saves them."""

    propagation = models.ForeignKey(Propagation, models.CASCADE, related_name="suggestions")
    frame = models.ForeignKey(Frame, models.CASCADE, related_name="+")
    tracer = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    shapes = models.JSONField(null=True)
    """None until tracking has reached the frame."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["frame", "tracer"], name="one_suggestion_per_tracer")]
