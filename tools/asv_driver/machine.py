"""Describes this machine to asv."""

import os
import re
import sys

from asv.machine import Machine, MachineCollection

from tf_retracing.bench.measure.runtime import cpu_name


def machine_details() -> dict[str, str]:
    """Return asv's description of this machine, named by its hardware so that no host name is stored."""
    name = re.sub(r"[^a-z0-9]+", "-", f"{cpu_name()} {os.cpu_count()} cores".lower()).strip("-")
    return {**Machine.get_defaults(), "machine": name, "cpu": cpu_name(), "os": sys.platform}


def register_machine() -> str:
    """Save this machine's description where asv looks for it, and return the machine's name."""
    # The `asv machine` command drops each detail that equals its own guess, the CPU among them.
    details = machine_details()
    MachineCollection.save(details["machine"], details)
    return details["machine"]
