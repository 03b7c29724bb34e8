"""`python -m workers`, with Redis's visibility timeout cut from an hour to what a drill can wait for."""

import runpy

import django

VISIBILITY_S = 2

if __name__ == "__main__":
    import annotate  # noqa: F401  (names the settings)

    django.setup()
    from annotate.jobs.broker import app

    app.conf.broker_transport_options["visibility_timeout"] = VISIBILITY_S
    runpy.run_module("workers", run_name="__main__")
