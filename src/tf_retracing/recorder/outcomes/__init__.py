"""Logs what calls return and change, so that `fix` can compare two runs of a program."""
