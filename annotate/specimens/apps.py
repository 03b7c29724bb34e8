from django.apps import AppConfig
from django.db.models.signals import post_delete


class SpecimensConfig(AppConfig):
    name = "annotate.specimens"

    def ready(self) -> None:
        from annotate.cases.signals import blanking_changed
        from annotate.specimens import analyses
        from annotate.specimens.models import Analysis

        blanking_changed.connect(analyses.discard)
        post_delete.connect(analyses.delete_files, Analysis)
