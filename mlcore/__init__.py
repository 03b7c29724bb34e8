"""Arrays in, arrays out: nothing here knows about Django or Celery."""

import os

# These libraries read their switches on import, so the switches are set before anything can import them.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
