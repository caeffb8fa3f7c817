"""Diagnose what the recorder saw, and report it."""
