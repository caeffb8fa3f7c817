"""Keeps what a trial run writes away from the user's files."""
