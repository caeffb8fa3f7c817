"""Tests ReadWatch on known code, since it reads bytecode, which any release of Python may change."""

import functools
from types import SimpleNamespace
from typing import Any

from tf_retracing.recorder.captures.watch import ReadWatch

# The probe is source text, since ReadWatch skips this package's code. AutoGraph writes a name as
# `ag__.ld(name)`.
_PROBE = """
RATE, SIZES = 0.5, [1, 2]

def make(scale, config):
    def probe(layer, key):
        own = config
        return RATE, ag__.ld(scale), layer.rate, ag__.ld(layer).units, SIZES[0], own[key]
    return probe
"""
_READS = {"RATE", "scale", "layer.rate", "layer.units", "SIZES[0]", "config['depth']"}


class _Layer:
    rate, units = 0.1, 8


@functools.cache
def watcher_works() -> bool:
    """Return whether ReadWatch finds exactly what the probe reads. Call this with no trace function set."""
    namespace: dict[str, Any] = {"__name__": "probe", "ag__": SimpleNamespace(ld=lambda value: value)}
    watch, layer = ReadWatch(notifies_listeners=False), _Layer()
    try:
        exec(compile(_PROBE, "<probe>", "exec"), namespace)
        probe = namespace["make"](2.0, {"depth": 3})
        with watch.collecting() as reads, watch.following():
            watch.remember(probe)
            probe(layer, "depth")
    except Exception:  # An audit hook may forbid tracing.
        return False
    return {read.name for read in reads} == _READS
