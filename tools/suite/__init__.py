"""The tools behind the make targets. They work in a checkout, and are not a public API."""
