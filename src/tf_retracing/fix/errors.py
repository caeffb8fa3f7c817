"""The refusal of an edit."""


class NoEditError(Exception):
    """There is no such edit. The message, for the user, says why."""
