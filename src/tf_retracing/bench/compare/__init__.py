"""Compares two sets of results: exactly for counts, and by a confidence interval for times and memory."""
