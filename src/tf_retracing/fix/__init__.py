"""Finds edits that cure a program's retracing, and tries each one on that program.

Start at `search.py`, which drives the rest. Nothing in this package imports TensorFlow.
"""
