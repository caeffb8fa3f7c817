"""Chooses which Python runs a script, and with which flags."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tf_retracing.recorder import startup
from tf_retracing.recorder.startup.python_flags import hides_sitecustomize, is_python, split_flags

_RUN_PROGRAM = str(Path(startup.__file__).with_name("run_program.py"))
_PRINT_PREFIX = (
    "import importlib.util, sys; print(sys.prefix if importlib.util.find_spec('tensorflow') else '')"
)


class Interpreter(NamedTuple):
    """A program that runs scripts, usually a Python, with its flags."""

    launcher: list[str]  # The executable, preceded by `env` and its settings if the #! line has them.
    flags: list[str]

    def __str__(self) -> str:
        """Return the interpreter as it would be typed in a shell."""
        return shlex.join([*self.launcher, *self.flags])

    @property
    def is_python(self) -> bool:
        """Return whether the executable is a Python, and not a shell or another runner."""
        return is_python(self.launcher[-1])

    @property
    def hides_recorder(self) -> bool:
        """Return whether its flags or its own PYTHONPATH would skip the recorder's start-up hook."""
        sets_path = any(word.startswith("PYTHONPATH=") for word in self.launcher)
        return self.is_python and (sets_path or hides_sitecustomize(self.flags))

    def command(self, program: list[str]) -> list[str]:
        """Return the command line that runs a program, through run_program.py if the hook is skipped."""
        return [*self.launcher, *self.flags, *([_RUN_PROGRAM] if self.hides_recorder else []), *program]


def this_python() -> Interpreter:
    """Return the Python that is running now, with the flags that the user gave it."""
    flags, program = split_flags(sys.orig_argv[1:])
    # Installers such as pipx put flags on the #! line of our own command. Those flags aren't the user's.
    installed = named_in(Path(program[0])) if program else None
    return Interpreter([sys.executable], [] if installed and installed.flags == flags else flags)


def named_in(script: Path) -> Interpreter | None:
    """Return the interpreter that a script's #! line names, or None if it has no such line."""
    if os.name != "posix" or not script.is_file():  # Reading a pipe would use it up.
        return None
    try:
        with script.open("rb") as file:
            line = os.fsdecode(file.readline(1000))
        words = shlex.split(line[2:]) if line.startswith("#!") else []
    except (OSError, ValueError):
        return None
    if not words:
        return None
    end = 1
    if Path(words[0]).name == "env":
        if words[1:2] == ["-S"]:  # -S asks env to split the line, which shlex has just done.
            del words[1]
        while end < len(words) and ("=" in words[end] or words[end].startswith("-")):
            end += 1
        end += 1
    launcher, rest = words[:end], words[end:]
    return Interpreter(launcher, split_flags(rest)[0] if is_python(launcher[-1]) else rest)


def interpreter_for(script: str) -> tuple[Interpreter, str | None]:
    """Choose between this Python and the script's #! line.

    Also return a remark for the user if the choice matters.
    """
    ours, named = this_python(), named_in(Path(script))
    if named is None:
        return ours, None
    is_command = os.sep in script and os.access(script, os.X_OK)  # A shell would then obey the #! line.
    environment = _tensorflow_environment(named)
    is_other = environment is not None and Path(environment).resolve() != Path(sys.prefix).resolve()
    not_named = f"{script} runs with {sys.executable}, and not with `{named}` from its #! line"
    if not is_command:
        return ours, f"{not_named}. For that, make it executable and name it as ./NAME." if is_other else None
    if named.is_python and environment:
        chosen = Interpreter(named.launcher, [*ours.flags, *named.flags])
        return chosen, f"{script} runs in {environment}, as its #! line asks." if is_other else None
    if not named.is_python and shutil.which(named.launcher[-1]):
        return named, f"{script} runs with `{named}`, as its #! line asks."
    return ours, f"{not_named}, which is missing or has no TensorFlow."


def _tensorflow_environment(interpreter: Interpreter) -> str | None:
    """Return the interpreter's `sys.prefix`, or None unless it is a Python that has TensorFlow."""
    if not interpreter.is_python:
        return None
    command = [*interpreter.launcher, *interpreter.flags, "-c", _PRINT_PREFIX]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return None
    return os.fsdecode(done.stdout).removesuffix("\n").rpartition("\n")[2] or None
