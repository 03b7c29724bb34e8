#!/usr/bin/env python
"""Django's commands and the product's, with the private database running."""

import django
from django.core.management import execute_from_command_line

from annotate.cli import stop_cleanly_on_signals
from annotate.runtime import database

if __name__ == "__main__":
    stop_cleanly_on_signals()
    django.setup()
    with database.running():
        execute_from_command_line()
