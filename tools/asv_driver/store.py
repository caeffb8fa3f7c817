"""Merges one folder of asv's results into another."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

from tf_retracing.bench.asv.files import result_paths


def copy_results(source: Path, target: Path) -> None:
    """Copy result files, adding a hash to each name, since two runs of a commit would share a name."""
    for path in result_paths(source):
        machine = target / path.parent.name
        machine.mkdir(parents=True, exist_ok=True)
        shutil.copy(path.with_name("machine.json"), machine)
        shutil.copy(path, machine / f"{path.stem}-{sha256(path.read_bytes()).hexdigest()[:8]}.json")
    index = target / "benchmarks.json"
    known = json.loads(index.read_text()) if index.exists() else {}
    index.write_text(json.dumps({**known, **json.loads((source / index.name).read_text())}, indent=1))
