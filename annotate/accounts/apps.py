from django.apps import AppConfig


class Accounts(AppConfig):
    name = "annotate.accounts"

    def ready(self) -> None:
        from annotate.accounts import receivers  # noqa: F401
