"""Measures variants, each in a process of its own. Shared by the command line and the asv adapter."""
