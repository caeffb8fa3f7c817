"""Finds the cases, measures them, and reads, compares and draws the results."""
