"""Runs the study that a make target names: python -m tools.studies NAME"""

import argparse
import signal
import sys

from tf_retracing.cli import exit_status
from tools.arguments import positive_integer
from tools.studies.bias_check import check_bias
from tools.studies.explain_costs import measure_explain
from tools.studies.fix_costs import measure_fix
from tools.studies.gate_check import EDITS, check_gate
from tools.studies.instruction_check import check_instructions
from tools.studies.instruction_noise import measure_instruction_noise
from tools.studies.noise import measure_noise
from tools.studies.phase_cost import measure_phase_cost
from tools.studies.recording_costs import measure_recording
from tools.studies.rllib_costs import measure_rllib
from tools.studies.version_times import measure_version_times
from tools.studies.xla_flags import measure_xla_flags

STUDIES = {
    "bias-check": lambda args: check_bias(args.trials),
    "explain-costs": lambda args: measure_explain(args.rounds),
    "fix-costs": lambda args: measure_fix(args.rounds),
    "gate-check": lambda args: check_gate(args.edits or list(EDITS), args.trials, args.pairs, args.busy),
    "instruction-check": lambda args: check_instructions(args.trials, args.busy),
    "instruction-noise": lambda args: measure_instruction_noise(args.rounds, args.busy),
    "noise": lambda args: measure_noise(args.rounds),
    "phase-cost": lambda args: measure_phase_cost(args.rounds),
    "recording-costs": lambda args: measure_recording(args.rounds),
    "rllib-costs": lambda args: measure_rllib(args.rounds),
    "version-times": lambda args: measure_version_times(args.rounds),
    "xla-flags": lambda args: measure_xla_flags(args.rounds),
}


def main() -> int:
    """Parse the command line, run the study, and return the exit status."""
    parser = argparse.ArgumentParser(prog="python -m tools.studies")
    parser.add_argument("name", choices=STUDIES)
    parser.add_argument("--rounds", type=positive_integer, required=True)
    parser.add_argument("--trials", type=positive_integer, required=True)
    parser.add_argument("--pairs", type=positive_integer, required=True)
    parser.add_argument("--busy", type=int, required=True)
    parser.add_argument("--edits", nargs="*", choices=EDITS, default=[])
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A cancelled CI job cleans up like Ctrl-C.
    return exit_status(lambda: STUDIES[args.name](args) or 0)


if __name__ == "__main__":
    sys.exit(main())
