"""The Celery workers. Start one with `python -m workers QUEUE`."""
