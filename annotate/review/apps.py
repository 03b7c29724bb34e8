from django.apps import AppConfig


class ReviewConfig(AppConfig):
    name = "annotate.review"

    def ready(self) -> None:
        from annotate.review.services import agreement, decisions, queue
        from annotate.studies.services import member_left
        from annotate.tracing.services.finishing import submitted, taken_back

        submitted.connect(agreement.on_submitted)
        submitted.connect(queue.on_changed)
        taken_back.connect(queue.on_changed)
        member_left.connect(decisions.on_member_left)
