"""Reads and writes the files in results/ that hold the figures of the one-off studies."""

import json
from pathlib import Path
from typing import Any

from tf_retracing.files import write_atomically


def read_figures(path: Path) -> dict[str, Any]:
    """Return a study's figures, or an empty dict if the study hasn't been run."""
    return json.loads(path.read_bytes()) if path.exists() else {}


def write_figures(path: Path, figures: dict[str, Any]) -> None:
    """Store a study's figures as JSON."""
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, json.dumps({"format": 1, **figures}, indent=1) + "\n")
