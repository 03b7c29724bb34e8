"""The Django project: one app per concept."""

import os

import mlcore  # noqa: F401  (switches off telemetry before any library is imported)

os.environ["DJANGO_SETTINGS_MODULE"] = "annotate.settings"
