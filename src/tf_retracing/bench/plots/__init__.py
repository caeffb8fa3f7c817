"""Charts of measurements. They need matplotlib, and know nothing about the site."""
