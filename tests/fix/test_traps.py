"""Programs that an edit, or a trial run, could harm.

For each, traps.json has the `files` to lay out, the `options` for fix, its arguments `under_fix` and in its
`next_run`, and one of two expectations. `edit` is the best edit that the command finds: safe, unsafe or none.
`assumes` is part of an assumption that the source alone gives, so that no trial can make an edit safe.
"""

import importlib.util
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tf_retracing.fix.edits import candidates_for
from tf_retracing.fix.source import Project

TRAPS = Path(__file__).parent / "traps"
ROWS = json.loads((TRAPS / "traps.json").read_text())


def lay_out(trap, folder):
    folder.mkdir(exist_ok=True)
    shutil.copy(TRAPS / trap["script"], folder)
    for name, text in trap.get("files", {}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


def other_files(folder, script):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != script)
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def next_run(trap, folder):
    command = [sys.executable, "-B", trap["script"], *trap.get("next_run", "").split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    written = other_files(folder, trap["script"])
    texts = {path: content for path, content in written.items() if path.suffix in (".txt", ".csv", ".log")}
    return done.returncode, re.sub("(?m)^Tracing with.*\n", "", done.stdout), texts


def best_edit(result):
    edits = [finding["edit"] for finding in result.data["findings"] if finding["edit"]]
    verified = [edit for edit in edits if edit["verdict"] == "verified"]
    if not verified:
        return "not verified" if edits else "none"
    return "unsafe" if all(edit["assumptions"] for edit in verified) else "safe"


def traps_with(expectation):
    rows = [row for row in ROWS if expectation in row]
    return pytest.mark.parametrize("trap", rows, ids=lambda row: row["script"].removesuffix(".py"))


@traps_with("assumes")
def test_every_edit_has_an_assumption(run, tmp_path, trap):
    lay_out(trap, tmp_path)
    _, [problem] = run((TRAPS / trap["script"]).read_text(), *trap.get("under_fix", "").split())
    candidates = candidates_for(problem, Project())
    assert all(candidate.assumptions for candidate in candidates)
    assert trap["assumes"] in " ".join(candidates[0].assumptions)


@pytest.mark.slow
@traps_with("edit")
def test_no_file_is_harmed_and_the_next_run_is_the_same(fix, tmp_path, tmp_path_factory, trap):
    script = trap["script"]
    if "needs" in trap and not importlib.util.find_spec(trap["needs"]):
        pytest.skip(f"it needs {trap['needs']}, which the older TensorFlows bring")
    before = other_files(lay_out(trap, tmp_path), script)
    result = fix("--apply", *trap.get("options", "").split(), script, *trap.get("under_fix", "").split())
    print(result.stderr.decode(), result.stdout.decode())
    assert result.returncode == 0
    assert other_files(tmp_path, script) == before
    is_edited = (tmp_path / script).read_bytes() != (TRAPS / script).read_bytes()
    assert (best_edit(result), is_edited) == (trap["edit"], trap["edit"] == "safe")
    if is_edited:
        original = next_run(trap, lay_out(trap, tmp_path_factory.mktemp("original")))
        assert original[0] == 0
        assert next_run(trap, tmp_path) == original
