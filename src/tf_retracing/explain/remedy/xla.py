"""The remedy for a graph that XLA compiles again and again."""

import re
from collections.abc import Iterator

from tf_retracing.explain.changes import walk
from tf_retracing.explain.faults import Fault
from tf_retracing.explain.remedy.actions import DropXla, Remedy, XlaSwitch
from tf_retracing.recording import Argument, Build, Kind, Origin

_MAX_RANK = 4  # A longer vector of integers is unlikely to be a shape.


def new_shapes(fault: Fault, lead: Build) -> Remedy:
    """Return the remedy for XLA's repeated compilations, naming any argument that sets a size."""
    reason = "XLA compiles again for each new shape, with no retrace and no warning."
    candidates = (
        []
        if fault.changes or lead.function.origin is not Origin.USER
        else list(_possible_sizes(lead.arguments))
    )
    seen = {name for build in fault.culprits for name in build.sized_by}
    # A size that a nested function sets doesn't show in the caller's graph, so fall back on every candidate.
    sized_by = tuple([path for path in candidates if re.split(r"[.\[]", path)[0] in seen] or candidates)
    if sized_by:
        sets = "sets" if seen else "probably sets"
        reason += f" Here the value of {' or '.join(sized_by)} {sets} a size inside the function."
    elif not fault.changes:
        reason += (
            " No argument was seen to change shape: the shapes come from a dataset, or from the "
            "values of tensors."
        )
    maker = lead.function.maker
    site = maker.site if maker and not maker.call else None
    switch = _switch(lead, site.text if site else "")
    case = "keras_xla" if switch in (XlaSwitch.COMPILE, XlaSwitch.KERAS_DEFAULT) else "xla_shapes"
    return Remedy(reason, case, (DropXla(switch, site, sized_by),))


def _possible_sizes(call: Argument | None) -> Iterator[str]:
    """Yield the path of each integer tensor that is small enough to be a size or a shape."""
    for path, node in walk("", call) if call else ():
        is_short = node.shape == () or (
            node.shape and len(node.shape) == 1 and (node.shape[0] or 0) <= _MAX_RANK
        )
        if node.kind is Kind.TENSOR and "int" in node.dtype and is_short and "element_spec" not in path:
            yield path


def _switch(lead: Build, making_line: str) -> XlaSwitch:
    """Work out what turned XLA on."""
    if lead.is_auto_clustered:
        return XlaSwitch.AUTO_CLUSTERING
    if lead.function.origin is not Origin.KERAS or not lead.settings.jit_compile:
        return XlaSwitch.FUNCTION
    is_default = lead.settings.defaults_to_xla and "jit_compile=True" not in making_line
    return XlaSwitch.KERAS_DEFAULT if is_default else XlaSwitch.COMPILE
