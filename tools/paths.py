"""The repository's folders and the studies' files, relative to its root."""

from pathlib import Path

DOCS = Path("docs")
ENVS = Path("envs")
WORK = Path(".asv")
REFERENCE_RESULTS = Path("results")
# The studies write JSON. Their files end in .txt, so that asv doesn't take them for its own results.
GATE_CHECK = REFERENCE_RESULTS / "gate-check.txt"
BIAS_CHECK = REFERENCE_RESULTS / "bias-check.txt"
EXPLAIN_COSTS = REFERENCE_RESULTS / "explain-costs.txt"
FIX_COSTS = REFERENCE_RESULTS / "fix-costs.txt"
INSTRUCTION_CHECK = REFERENCE_RESULTS / "instruction-check.txt"
INSTRUCTION_NOISE = REFERENCE_RESULTS / "instruction-noise.txt"
NOISE = REFERENCE_RESULTS / "noise.txt"
PHASE_COST = REFERENCE_RESULTS / "phase-cost.txt"
RECORDING_COSTS = REFERENCE_RESULTS / "recording-costs.txt"
RLLIB_COSTS = REFERENCE_RESULTS / "rllib-costs.txt"
VERSION_TIMES = REFERENCE_RESULTS / "version-times.txt"
XLA_FLAGS = REFERENCE_RESULTS / "xla-flags.txt"
