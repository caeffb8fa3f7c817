"""Keeps what a trial run writes away from the user's files. `choice.py` picks a method for this system."""
