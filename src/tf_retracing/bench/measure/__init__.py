"""Measures variants, each in a process of its own, for the command line and the asv adapter.

A *side* is a Python and the code that it imports, and a *job* is one process on a side. A timed job has two
*stages*: the cold pass, and then the steady passes. A *round* takes one sample of everything that is
compared.
"""
