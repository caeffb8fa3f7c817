"""The code that starts the recorder in every Python process of a program.

`explain` puts this folder on PYTHONPATH, so that each process runs its sitecustomize. These modules import
next to nothing, since most processes never need the recorder.
"""
