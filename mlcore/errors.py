"""The one error that people are meant to read."""


class Refusal(Exception):
    """Input that cannot be used. The message names the cause and, where there is one, the remedy.

    Pages, the API, commands and jobs all show it as it is.
    """
