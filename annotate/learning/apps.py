from django.apps import AppConfig
from django.db.models.signals import post_save


class LearningConfig(AppConfig):
    name = "annotate.learning"

    def ready(self) -> None:
        from annotate.cases.signals import merging
        from annotate.learning import policies, services
        from annotate.tracing.services.finishing import submitted

        submitted.connect(services.after_submission)
        merging.connect(services.before_merge)
        post_save.connect(policies.after_review, sender="review.Review")
