"""Page parts that come from running a program while the site is built."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from tf_retracing.errors import UsageError
from tf_retracing.site.builder import Builder, fenced
from tf_retracing.site.cache import cached
from tf_retracing.tables import markdown

EXAMPLES = Path("docs/examples")


def source(build: Builder, path: str) -> str:
    return fenced(Path(path).read_text(encoding="utf-8"), f'python title="{Path(path).name}"')


def output(build: Builder, command: str, expect: int = 0) -> str:
    return fenced(f"$ {command}\n{_run(command, expect)}", "{ .console .wrapped }")


def retrace_table(build: Builder) -> str:
    found = json.loads(_run("python does_this_retrace.py", expect=0, with_errors=False))
    changes = list(dict.fromkeys(change for row in found["rows"].values() for change in row))
    words = {True: "**yes**", False: "no", None: "–"}
    rows = [[kind, *(words[row.get(change)] for change in changes)] for kind, row in found["rows"].items()]
    table = markdown([["Argument", *(change.capitalize() for change in changes)], *rows], left=1)
    return f"{table}\n\nRun on TensorFlow {found['tensorflow']} as this page was built.\n{{ .provenance }}"


def _run(command: str, expect: int, with_errors: bool = True) -> str:
    def run() -> str:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            shlex.split(command),
            cwd=EXAMPLES,
            env={**os.environ, "PATH": path, "TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if with_errors else subprocess.PIPE,
            text=True,
        )
        if done.returncode != expect:
            raise UsageError(f"`{command}` exited with {done.returncode}:\n{done.stdout}{done.stderr or ''}")
        lines = (line for line in done.stdout.splitlines() if not _is_start_up_noise(line))
        return "\n".join(lines).replace(f"{EXAMPLES.resolve()}{os.sep}", "")

    return cached(
        command + "".join(path.read_text(encoding="utf-8") for path in sorted(EXAMPLES.glob("*.py"))), run
    )


def _is_start_up_noise(line: str) -> bool:
    return line.startswith(
        ("I0000 ", "W0000 ", "E0000 ", "WARNING: All log messages", "To enable the following")
    )
