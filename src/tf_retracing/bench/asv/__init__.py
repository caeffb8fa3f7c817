"""Connects the installed package to asv, without importing asv.

`names` says what benchmarks are called, `adapter` makes them from cases, `readings` measures for them, and
`files` reads what asv stores.
"""
