from django.apps import AppConfig


class ExportsConfig(AppConfig):
    name = "annotate.exports"

    def ready(self) -> None:
        from annotate.cases.signals import blanking_changed
        from annotate.exports import services

        blanking_changed.connect(services.after_blanking_changed)
