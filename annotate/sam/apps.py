from django.apps import AppConfig


class SamConfig(AppConfig):
    name = "annotate.sam"

    def ready(self) -> None:
        from annotate.cases.signals import frames_stored, repainted
        from annotate.sam import services

        frames_stored.connect(lambda study, **_: services.embed_ahead(study), weak=False)
        repainted.connect(lambda frames, **_: services.drop_embeddings(frames), weak=False)
