"""Starts asv, with the workarounds that it needs. `tf_retracing.bench.asv` reads its files."""
