from pathlib import Path

from tf_retracing.asv import benchmarks

globals().update(benchmarks(Path(__file__).parents[1] / "cases/serving.py"))
