from django.apps import AppConfig


class RoundsConfig(AppConfig):
    name = "annotate.rounds"

    def ready(self) -> None:
        from annotate.rounds import services, starting
        from annotate.sam.services import arrived
        from annotate.tracing.services.queue import ran_dry

        arrived.connect(services.after_arrival)
        ran_dry.connect(starting.queue_typical_frames)
