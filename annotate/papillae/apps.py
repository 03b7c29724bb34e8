from django.apps import AppConfig
from django.db.models.signals import post_save


class PapillaeConfig(AppConfig):
    name = "annotate.papillae"

    def ready(self) -> None:
        from annotate.papillae import findings, services

        post_save.connect(services.after_model_saved, sender="learning.ModelVersion")
        post_save.connect(findings.after_review, sender="review.Review")
