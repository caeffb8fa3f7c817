"""All that the installed package knows of asv, which it never imports.

`names` says what benchmarks are called, `adapter` makes them from cases, and `files` reads what asv stores.
"""
