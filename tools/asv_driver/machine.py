"""Describes this machine to asv."""

import os
import re
import sys

from asv.machine import Machine, MachineCollection

from tf_retracing.bench.measure.runtime import cpu_name


def machine_details() -> dict[str, str]:
    """It is named by its hardware, so that no host name reaches a result."""
    name = re.sub(r"[^a-z0-9]+", "-", f"{cpu_name()} {os.cpu_count()} cores".lower()).strip("-")
    return {**Machine.get_defaults(), "machine": name, "cpu": cpu_name(), "os": sys.platform}


def register_machine() -> str:
    # The `asv machine` command drops each detail that equals its own guess, the CPU among them.
    details = machine_details()
    MachineCollection.save(details["machine"], details)
    return details["machine"]
