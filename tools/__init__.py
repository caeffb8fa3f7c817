"""What the make targets call. It runs from the root of a clone, and is neither installed nor public."""
