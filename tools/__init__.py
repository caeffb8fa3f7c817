"""The code behind the make targets. It runs from the root of a clone, and is neither installed nor public."""
