"""`explain` puts this folder on PYTHONPATH, so that every Python process of a program runs its sitecustomize.

Its modules import next to nothing, since most of those processes never need the recorder.
"""
