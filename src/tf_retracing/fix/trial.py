"""What happened in one run of the program, as plain data."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tf_retracing.explain.problem import Problem
from tf_retracing.recording.calls import Call, Ended, Probed, Value

Sources = Mapping[Path, bytes]  # Edited contents, by the real path of the file that they stand for.

_ERROR = re.compile(r"^\s*(?:\w+\.)*(\w+(?:Error|Exception): .*)", re.MULTILINE)
_SHOWN_LINES, _SHOWN_CHARACTERS = 8, 200


class FileContent(NamedTuple):
    """What is kept of a file that a run wrote. A small text or .npy file also keeps its text or array."""

    size: int
    digest: bytes
    text: str | None = None
    array: Value | None = None


@dataclass(frozen=True)
class Trial:
    """One run of the program: its edits, how it ended, what it produced and what it cost."""

    sources: Sources = field(default_factory=dict)
    status: int | None = 0  # The exit status, or None if `fix` stopped the run.
    is_cut: bool = False  # Whether --max-calls stopped the run.
    stdout: str = ""
    stderr: str = ""
    # The files that it changed. A deleted file's content is None. Under --in-place, the mapping is None.
    files: Mapping[Path, FileContent | None] | None = None
    calls: Sequence[Call] = ()
    last_states: Sequence[Ended] = ()
    probes: Sequence[Probed] = ()
    is_concurrent: bool = False  # Whether several processes or threads made calls, in no fixed order.
    problems: Sequence[Problem] = ()
    processes: int = 1
    traces: int = 0
    xla_compiles: int = 0
    seconds: float = 0.0  # Without importing TensorFlow, observing the calls and shutting Python down.
    cpu_seconds: float = 0.0  # With the same exclusions, summed over its processes.
    peak_bytes: int = 0
    has_gpu: bool = False
    span: tuple[float, float] = (0.0, 0.0)  # When it started and ended, in seconds since 1970.

    @property
    def failure(self) -> str | None:
        """Return how the run failed, in words that follow "The program", or None if it didn't fail."""
        if self.is_cut or self.status == 0:
            return None
        if self.status is None:
            return "took far longer than the first run, and was stopped"
        if self.status < 0:
            return f"was ended by signal {-self.status}"
        if errors := _ERROR.findall(self.stderr):
            return f"raised {textwrap.shorten(errors[-1], _SHOWN_CHARACTERS, placeholder=' …')}"
        return f"exited with status {self.status}"

    @property
    def last_errors(self) -> list[str]:
        """Return the last few lines of the run's standard error."""
        return self.stderr.rstrip().splitlines()[-_SHOWN_LINES:]
