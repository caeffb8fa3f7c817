"""Builds the site from the cases and their results. Only hooks.py and notebook_html.py know mkdocs."""
