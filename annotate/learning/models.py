from django.db import models


class Round(models.Model):
    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="rounds")
    number = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)
