"""Measures what an opponent costs in RLlib, when added as a new policy and when loaded as new weights."""

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from tf_retracing.bench.measure.runtime import cpu_name
from tools.environments import packages_python
from tools.figures import write_figures
from tools.paths import DOCS, RLLIB_COSTS

WAYS = ("add_a_policy", "load_its_weights")
OPPONENTS = 8


def measure_rllib(rounds: int) -> None:
    """Play a league in both ways for each round, and store the cost of one opponent."""
    python = packages_python()
    played = [{way: play(python, way, OPPONENTS) for way in WAYS} for _ in range(rounds)]
    ways = {
        way: {
            "traces": statistics.median(costs[way]["traces"] for costs in played) / OPPONENTS,
            "bytes": statistics.median(costs[way]["bytes"] for costs in played) / OPPONENTS,
            "seconds": [costs[way]["seconds"] / OPPONENTS for costs in played],
        }
        for way in WAYS
    }
    machine = f"{played[0][WAYS[0]]['versions']}, {cpu_name()}"
    write_figures(RLLIB_COSTS, {"opponents": OPPONENTS, "rounds": rounds, "machine": machine, "ways": ways})


def play(python: Path, way: str, opponents: int) -> dict[str, Any]:
    """Play one league in a new process, and return what `rllib_league.py` prints."""
    league, example = Path(__file__).with_name("rllib_league.py"), DOCS / "examples/rllib_opponents.py"
    with tempfile.TemporaryDirectory() as home:  # RLlib leaves its logs there.
        command: list[str | Path] = [python, "-P", league, example, way, str(opponents)]
        printed = subprocess.check_output(command, env=os.environ | {"HOME": home}, text=True)
    return json.loads(next(line for line in printed.splitlines() if line.startswith("{")))
