"""Decides whether a run with an edit agrees with one without. Pure functions of the runs' plain data."""
