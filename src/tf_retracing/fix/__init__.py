"""Edits that cure a program's retracing, each tried on that program. Never imports TensorFlow."""
