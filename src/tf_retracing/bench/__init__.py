"""The benchmark side: finding cases, measuring them, and reading, comparing and drawing the results."""
