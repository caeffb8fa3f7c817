"""Shows figures about the measuring itself, and the thresholds that pages quote from the code."""

import json
import statistics

from tf_retracing.bench.compare import intervals, judge, policy, samples
from tf_retracing.bench.measure import counter, instructions, sampling, together
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.text import describe, figure, markdown
from tf_retracing.cli import compare_to
from tf_retracing.explain import graph_cost, render, rule
from tf_retracing.fix import runner, search
from tf_retracing.fix.protection import mirror
from tf_retracing.fix.source import file
from tf_retracing.fix.verify import calls, evidence, files, verdict
from tf_retracing.recorder import arguments, trace_reads
from tf_retracing.recorder.captures import values, watch
from tf_retracing.recorder.outcomes import observer, summaries
from tools import recommendation, upgrades
from tools.paths import NOISE, PHASE_COST
from tools.site.builder import Builder
from tools.sources import Source

PHASE_BUDGET = 0.01
OVERHEADS = {
    "cache_hit": "A cache hit",
    "xla_cache_hit": "A cache hit under `jit_compile`",
    "tracing": "A run that does nothing but trace",
}
_MODULES = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        *(judge, policy, samples, intervals, compare_to, counter, instructions, sampling, together),
        *(rule, render, graph_cost, arguments, trace_reads, values, watch, recommendation, upgrades),
        *(search, runner, mirror, calls, evidence, files, verdict, file, observer, summaries),
    )
}


def setting(build: Builder, name: str, style: str = ",g") -> str:
    """Quote a constant such as "rule.FEW". `style` is a Python format, "bytes" or "seconds"."""
    module, constant = name.split(".")
    value = getattr(_MODULES[module], constant)
    units = {"bytes": Metric.MEMORY, "seconds": Metric.COLD}
    return figure(units[style], value) if style in units else format(value, style)


def noise(build: Builder) -> str:
    """Say how far Python calls and memory differ between runs of the same code."""
    if not NOISE.exists():
        return "Not measured."
    found = json.loads(NOISE.read_bytes())
    return (
        f"Over {found['rounds']} runs of each of {found['variants']} variants on the small workload, "
        f"Python calls differed by at most {found['python_calls']:.2%}, and memory by at most "
        f"{figure(Metric.MEMORY, found['memory_bytes'])}, which is the noise floor for memory.\n\n"
        f"From `make noise`. {describe(found['runtime'])}.\n{{ .provenance }}"
    )


def phase_cost(build: Builder) -> str:
    """Say what share of a cold pass goes on measuring its phases."""
    if not PHASE_COST.exists():
        return "The cost of measuring phases is not measured."
    found = json.loads(PHASE_COST.read_bytes())
    shares = found["shares"]
    over_budget = sum(share > PHASE_BUDGET for share in shares.values())
    costliest = max(shares, key=shares.get)
    return (
        f"The hooks that measure phases are timed directly, in {len(shares)} variants on the small workload. "
        f"The hooks' median share of a cold pass is {statistics.median(shares.values()):.2%}, "
        f"and the share exceeds {PHASE_BUDGET:.0%} in {over_budget} of the variants. "
        f"The largest share is {shares[costliest]:.2%}, in `{costliest}`.\n\n"
        f"From `make phase-cost`. {describe(found['runtime'])}.\n{{ .provenance }}"
    )


def overhead(build: Builder) -> str:
    """Tabulate the time that the recorder adds to a cache hit and to tracing."""

    def table(source: Source) -> str | None:
        rows = [[OVERHEADS.get(name, name), f"{value - 1:+.1%}"] for name, value in source.overhead().items()]
        return markdown([["With the recorder on", "Extra time"], *rows], left=1) if rows else None

    return build.for_each_source(table, "make bench")
