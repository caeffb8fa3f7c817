"""What is measured. docs/method.md defines each metric."""

import enum

from tf_retracing.text_enum import TextEnum


class Unit(enum.Enum):
    YES_OR_NO = enum.auto()
    COUNT = enum.auto()
    SECONDS = enum.auto()
    BYTES = enum.auto()
    INSTRUCTIONS = enum.auto()


class Metric(TextEnum):
    """Its string names it in JSON and in asv."""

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
        member = str.__new__(cls, value)
        member._value_, member.heading, member.unit = value, heading, unit
        return member


class Timing(TextEnum):
    """How times were taken. Those of different kinds aren't compared."""

    PAIRED = "paired"  # Together on one core, by CPU time and waiting.
    IN_TURN = "in turn"  # By the wall clock, where a process can't be held to a core.
    WHOLE_MACHINE = "whole machine"  # In turn, with the user's own threads and devices.


COUNTS = (Metric.CORRECT, Metric.TRACES, Metric.XLA_COMPILES, Metric.WARNINGS)
UNTIMED = (*COUNTS, Metric.PYTHON_CALLS)  # One reading is enough, and the machine needn't be quiet.
SAMPLED = (Metric.COLD, Metric.STEADY, Metric.MEMORY)
# Each count of instructions, with the time of the same pass. They are measured only on request.
INSTRUCTIONS = {Metric.INSTRUCTIONS: Metric.COLD, Metric.STEADY_INSTRUCTIONS: Metric.STEADY}
