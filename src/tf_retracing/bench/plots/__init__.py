"""Draws charts of measurements. They need matplotlib, and don't depend on the site."""
