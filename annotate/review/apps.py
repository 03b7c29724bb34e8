from django.apps import AppConfig


class ReviewConfig(AppConfig):
    name = "annotate.review"

    def ready(self) -> None:
        from annotate.review.services import agreement, queue
        from annotate.tracing.services.finishing import submitted

        submitted.connect(agreement.on_submitted)
        submitted.connect(queue.on_submitted)
