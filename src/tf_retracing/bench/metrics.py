"""Lists what is measured. docs/method.md defines each metric."""

import enum

from tf_retracing.text_enum import TextEnum


class Unit(enum.Enum):
    """The kind of value that a metric has, which decides how it is printed."""

    YES_OR_NO = enum.auto()
    COUNT = enum.auto()
    SECONDS = enum.auto()
    BYTES = enum.auto()
    INSTRUCTIONS = enum.auto()


class Metric(TextEnum):
    """One thing that is measured of a variant. Its string value is its name in JSON and in asv."""

    heading: str
    unit: Unit

    CORRECT = "correct", "Output", Unit.YES_OR_NO
    TRACES = "traces", "Traces", Unit.COUNT
    XLA_COMPILES = "xla_compiles", "XLA compiles", Unit.COUNT
    WARNINGS = "warnings", "Warnings", Unit.COUNT
    PYTHON_CALLS = "python_calls", "Python calls", Unit.COUNT
    COLD = "cold_s", "Cold", Unit.SECONDS
    STEADY = "steady_s", "Steady", Unit.SECONDS
    MEMORY = "memory_bytes", "Memory", Unit.BYTES
    INSTRUCTIONS = "instructions", "Cold instructions", Unit.INSTRUCTIONS
    STEADY_INSTRUCTIONS = "steady_instructions", "Steady instructions", Unit.INSTRUCTIONS

    def __new__(cls, value: str, heading: str, unit: Unit) -> "Metric":
        """Make a member whose value is the name alone, with the heading and the unit as attributes."""
        member = str.__new__(cls, value)
        member._value_, member.heading, member.unit = value, heading, unit
        return member


class Timing(TextEnum):
    """The way in which times were taken. Times taken in different ways aren't compared."""

    PAIRED = "paired"  # All at once on one core. A time is CPU time plus waiting.
    IN_TURN = "in turn"  # One after another by the wall clock, where pinning isn't possible.
    WHOLE_MACHINE = "whole machine"  # One after another, with the user's own threads and devices.


COUNTS = (Metric.CORRECT, Metric.TRACES, Metric.XLA_COMPILES, Metric.WARNINGS)
UNTIMED = (*COUNTS, Metric.PYTHON_CALLS)  # These need only one reading, and no quiet machine.
SAMPLED = (Metric.COLD, Metric.STEADY, Metric.MEMORY)
# Maps each count of instructions to the time of the same pass.
INSTRUCTIONS = {Metric.INSTRUCTIONS: Metric.COLD, Metric.STEADY_INSTRUCTIONS: Metric.STEADY}
COSTS = (*SAMPLED, *INSTRUCTIONS, Metric.PYTHON_CALLS)
PHASED = (Metric.COLD, Metric.INSTRUCTIONS)  # These are split into phases.
