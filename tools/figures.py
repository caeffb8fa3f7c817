"""The files in results/ that hold figures about the measuring itself."""

import json
from pathlib import Path
from typing import Any

from tf_retracing.files import write_atomically


def read_figures(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}


def write_figures(path: Path, figures: dict[str, Any]) -> None:
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, json.dumps({"format": 1, **figures}, indent=1) + "\n")
