"""Finds what an edit takes for granted about inputs that were never run. Each assumption is a sentence."""

from tf_retracing.fix.safety.effects import effect_assumptions, marker_patterns
from tf_retracing.fix.safety.shapes import shape_assumptions, unseen_size_assumptions
from tf_retracing.fix.safety.state import state_assumptions
from tf_retracing.fix.safety.traced import TracedSource, read_traced_source

__all__ = [
    "TracedSource",
    "marker_patterns",
    "read_traced_source",
    "shape_assumptions",
    "sharing_assumptions",
    "unseen_size_assumptions",
]


def sharing_assumptions(source: TracedSource) -> tuple[str, ...]:
    """Those of any edit after which a function's Python runs less often."""
    found = [*effect_assumptions(source), *state_assumptions(source)]
    if not source.is_complete:
        found.append(
            "Its Python, which couldn't all be followed, has no side effect and reads nothing that changes."
        )
    return tuple(dict.fromkeys(found))
