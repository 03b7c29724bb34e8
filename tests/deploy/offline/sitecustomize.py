"""Loaded by every Python process of an installation under test. It stops and notes any attempt to leave the machine."""

import os
import sys

_LOCAL = (None, "", "127.0.0.1", "::1", "localhost")


def _watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in (*_LOCAL, os.uname().nodename):
        with open(os.environ["ATTEMPTS_TO_LEAVE"], "a") as attempts:  # noqa: PTH123
            print(event, host, file=attempts)
        raise OSError("The tests allow no network.")


sys.addaudithook(_watch)
