"""The `lithotrace` command: the product's own management commands, without Django's."""

import signal
import sys

import django
from django.core.management import CommandError, get_commands, load_command_class


def stop_cleanly_on_signals() -> None:
    """Being told to stop unwinds as Ctrl-C does, so that the database and scratch folders are let go."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as `nohup` leaves it
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def main() -> None:
    stop_cleanly_on_signals()
    django.setup()
    apps = {name: app for name, app in get_commands().items() if app.startswith(("annotate.", "benchmarks"))}
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments = ["up", *arguments]
    name = arguments[0]
    if name in apps:
        try:
            # With --traceback, Django leaves the wording of a failure to its caller.
            load_command_class(apps[name], name).run_from_argv(["lithotrace", name, "--traceback", *arguments[1:]])
        except CommandError as error:
            sys.exit(f"lithotrace: {error}")
        except KeyboardInterrupt:
            sys.exit(130)
    elif name in ("help", "-h", "--help"):
        print("Usage: lithotrace COMMAND [--help]\n")
        for command, app in sorted(apps.items()):
            print(f"  {command:10}{load_command_class(app, command).help}")
    else:
        sys.exit(f"Unknown command {name!r}. The commands are {', '.join(sorted(apps))}.")
