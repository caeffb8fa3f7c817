"""Runs a script, a command or a notebook's cells, and returns what a reader would see.

Each run needs a process to itself, so this module imports little: every run pays for the imports again.
"""

import contextlib
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tf_retracing

WARNING = re.compile(r"WARNING:tensorflow:\d+ out of the last \d+ calls (?s:.*?) triggered .*")
_START_UP_NOISE = ("I0000 ", "W0000 ", "E0000 ", "WARNING: All log messages", "To enable the following")


def run_script(path: Path) -> str:
    """Run a script, and return JSON with its output, retracing warnings, final error and report."""
    error = ""
    with _captured() as streams, tf_retracing.record() as report:
        try:
            runpy.run_path(str(path), run_name="__main__")
        except Exception as failure:
            error = str(failure).strip().splitlines()[-1].strip()
    outcome = {"output": streams["stdout"], "warnings": _warnings(streams["stderr"]), "error": error}
    return json.dumps({**outcome, "tensorflow": sys.modules["tensorflow"].__version__, **report.to_dict()})


def run_command(command: str, folder: Path) -> str:
    """Run a command in a folder, and return its output without TensorFlow's start-up messages."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        shlex.split(command),
        cwd=folder,
        env={**os.environ, "PATH": path, "TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(" ".join(done.stdout.splitlines()[-3:]))
    lines = (line for line in done.stdout.splitlines() if not line.startswith(_START_UP_NOISE))
    return "\n".join(lines).replace(f"{folder.resolve()}{os.sep}", "")


def run_cells(cells: list[str]) -> str:
    """Run a notebook's cells, and return JSON with each cell's outputs in the notebook format."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.displayhook.write_output_prompt = lambda: None  # type: ignore[method-assign]
    shell.displayhook.write_format_data = lambda *_: None  # type: ignore[method-assign]
    shell.display_formatter.active_types = ["text/plain", "text/html"]  # type: ignore[union-attr]
    outputs = []
    for number, cell in enumerate(cells, 1):
        with _captured() as streams:
            result = shell.run_cell(cell, store_history=True)
        result.raise_error()
        # TensorFlow's start-up lines go to the same stream as its warnings, and would render as red blocks.
        streams["stderr"] = "".join(f"{warning}\n" for warning in _warnings(streams["stderr"]))
        shown: list[dict[str, Any]] = [
            {"output_type": "stream", "name": name, "text": text} for name, text in streams.items() if text
        ]
        if result.result is not None:
            data, _ = shell.display_formatter.format(result.result)  # type: ignore[union-attr]
            shown.append(
                {"output_type": "execute_result", "data": data, "metadata": {}, "execution_count": number}
            )
        outputs.append(shown)
    return json.dumps(outputs)


def _warnings(log: str) -> list[str]:
    """Find the retracing warnings in a log, without a method's object, whose repr can run to pages."""
    return [
        re.sub(r"(?s) of \w+\(.*\)> triggered", " of …> triggered", line) for line in WARNING.findall(log)
    ]


@contextlib.contextmanager
def _captured() -> Iterator[dict[str, str]]:
    """Capture stdout and stderr into a dict, which is filled in when the block ends.

    The file descriptors are redirected, because TensorFlow's logger keeps its own reference to the stream.
    """
    streams: dict[str, str] = {}
    with tempfile.TemporaryFile() as errors, tempfile.TemporaryFile() as output:
        os.dup2(errors.fileno(), 2)
        os.dup2(output.fileno(), 1)
        yield streams
        for name, file in (("stderr", errors), ("stdout", output)):
            getattr(sys, name).flush()
            file.seek(0)
            streams[name] = file.read().decode()
