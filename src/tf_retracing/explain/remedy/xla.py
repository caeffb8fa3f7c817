"""The remedy for XLA's compilations of one graph."""

from tf_retracing.explain.faults import Fault
from tf_retracing.explain.remedy.actions import DropXla, Remedy, XlaSwitch
from tf_retracing.recording import Build, Origin


def new_shapes(fault: Fault, lead: Build) -> Remedy:
    reason = "XLA compiles again for each new shape, with no retrace and no warning."
    sized_by = () if fault.changes else max(build.sized_by for build in fault.culprits)
    if sized_by:
        reason += f" Here the value of {' or '.join(sized_by)} sets a size inside the function."
    elif not fault.changes:
        reason += (
            " No argument was seen to change shape: the shapes come from a dataset, or from the "
            "values of tensors."
        )
    maker = lead.function.maker
    site = maker.site if maker and not maker.call else None
    return Remedy(reason, "xla_shapes", (DropXla(_switch(lead, site.text if site else ""), site, sized_by),))


def _switch(lead: Build, making_line: str) -> XlaSwitch:
    if lead.is_auto_clustered:
        return XlaSwitch.AUTO_CLUSTERING
    if lead.function.origin is not Origin.KERAS or not lead.settings.jit_compile:
        return XlaSwitch.FUNCTION
    is_default = lead.settings.defaults_to_xla and "jit_compile=True" not in making_line
    return XlaSwitch.KERAS_DEFAULT if is_default else XlaSwitch.COMPILE
