"""Times each case's bad code on two versions in pairs, to set beside the change in its instructions."""

import contextlib
import sys

from tf_retracing.bench.catalog import all_cases
from tf_retracing.bench.measure.sampling import Sampler, SamplerEntry
from tf_retracing.bench.measure.side import Side, SideSetup
from tf_retracing.bench.metrics import Metric
from tools.environments import find_version, last_with_keras_2, locked_python
from tools.figures import write_figures
from tools.paths import VERSION_TIMES


def measure_version_times(rounds: int) -> None:
    """Store the cold times on the last version with Keras 2 and on the newest."""
    versions = last_with_keras_2(), find_version("newest")
    pythons = [locked_python(version, version.own_environment) for version in versions]
    cases = {}
    with contextlib.ExitStack() as stack:
        sides = [stack.enter_context(Side(SideSetup(str(python)))) for python in pythons]
        for case in all_cases().values():
            print(case.name, file=sys.stderr)
            entries = [
                SamplerEntry(side, case.name, case.first_bad.name, case.default_size) for side in sides
            ]
            sampler = Sampler()
            sampler.time(entries, rounds, steady=False)
            if not sampler.dropped:
                seconds = [sampler.cells(entry)[Metric.COLD].samples for entry in entries]
                cases[case.name] = {"fingerprint": case.fingerprint, "seconds": seconds}
        write_figures(
            VERSION_TIMES, {"rounds": rounds, "runtimes": [side.describe() for side in sides], "cases": cases}
        )
