"""How asv is started, and every workaround that takes. Its file format is in tf_retracing.bench.asv."""
