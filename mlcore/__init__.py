"""Arrays in, arrays out: nothing here knows about Django or Celery."""

import os
import sys

# These libraries read their switches on import, so the switches are set before anything can import them.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# OpenVINO's only switch is a file among the user's own settings. Without this package, it uses an idle stub.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
# Training shares the processor with tracers' clicks. By default, a thread that waits for its partner spins for
# milliseconds, and on a busy machine takes the very time that the partner needs.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
