"""The error that the command line reports as one message."""


class UsageError(Exception):
    """Bad usage or input. The command line prints the message and exits with status 2."""
