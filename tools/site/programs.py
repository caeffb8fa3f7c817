"""Shows the example programs, and what they print when the site is built."""

import json
from functools import partial
from pathlib import Path

from tf_retracing.bench.text import markdown
from tools.paths import DOCS
from tools.site.builder import Builder, fenced, printed
from tools.site.cache import CachedRun
from tools.site.running import run_command, run_script

EXAMPLES = DOCS / "examples"
RETRACE_TABLE = EXAMPLES / "does_this_retrace.py"


def script_job(path: Path) -> CachedRun:
    """Return the cached run of a Python script."""
    return CachedRun(str(path), path.read_text(encoding="utf-8"), partial(run_script, path))


def command_job(command: str) -> CachedRun:
    """Return the cached run of a command in the folder of examples."""
    code = "".join(path.read_text(encoding="utf-8") for path in sorted(EXAMPLES.glob("*.py")))
    return CachedRun(f"`{command}`", command + code, partial(run_command, command, EXAMPLES))


def source(build: Builder, path: str) -> str:
    """Show an example file, under its name."""
    file = Path(path)
    language = {".py": "python", ".yml": "yaml", ".json": "json", ".txt": "text", ".toml": "toml"}[
        file.suffix
    ]
    title = file.relative_to(EXAMPLES).as_posix().removeprefix("team/")
    return fenced(file.read_text(encoding="utf-8"), f'{language} title="{title}"')


def output(build: Builder, command: str) -> str:
    """Show a command and its output, in two blocks so that the command can be copied alone."""
    return f"{fenced(command, 'sh')}\n\n{printed(command_job(command).output())}"


def retrace_table(build: Builder) -> str:
    """Tabulate which changes to which kinds of argument cause a trace."""
    found = json.loads(json.loads(script_job(RETRACE_TABLE).output())["output"])
    changes = list(dict.fromkeys(change for row in found["rows"].values() for change in row))
    words = {True: "**yes**", False: "no", None: "–"}
    rows = [[kind, *(words[row.get(change)] for change in changes)] for kind, row in found["rows"].items()]
    table = markdown([["Argument", *(change.capitalize() for change in changes)], *rows], left=1)
    return f"{table}\n\nRun on TensorFlow {found['tensorflow']} as this page was built.\n{{ .provenance }}"
