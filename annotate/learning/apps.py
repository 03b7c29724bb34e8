from django.apps import AppConfig


class LearningConfig(AppConfig):
    name = "annotate.learning"

    def ready(self) -> None:
        from annotate.cases.services.merging import merging
        from annotate.learning import services
        from annotate.tracing.services.finishing import submitted

        submitted.connect(services.after_submission)
        merging.connect(services.before_merge)
