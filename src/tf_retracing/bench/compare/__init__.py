"""Compares two sets of results: exactly for counts, and by a confidence interval for times and memory.

A *row* is one metric of one variant, before and after. A row is *open* if it may still hide a regression.
"""
