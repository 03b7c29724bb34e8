from django.db import models


class Tally(models.Model):
    """Part of a count. Writers only add rows, so they never wait for each other, and readers fold the rows together."""

    study = models.ForeignKey("studies.Study", models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    measure = models.CharField(max_length=20)
    person = models.BigIntegerField()
    """A user's id, or 0."""
    key = models.CharField(max_length=20)
    count = models.BigIntegerField()
    amount = models.FloatField()
    folded = models.BooleanField(db_default=False)

    class Meta:
        indexes = [
            models.Index(fields=["study", "measure"]),
            models.Index(fields=["study"], name="tallies_to_fold", condition=models.Q(folded=False)),
        ]
