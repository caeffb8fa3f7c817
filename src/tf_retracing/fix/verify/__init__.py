"""Decides whether a run with an edit agrees with a run without it. Nothing here runs the program."""
