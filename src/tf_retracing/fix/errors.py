"""The error that says why a finding has no edit."""


class NoEditError(Exception):
    """An edit can't be written. The message tells the user why."""
