"""Measures the suite, records the reference and maintains the lock files, for the make targets."""
