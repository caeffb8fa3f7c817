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


class Content(NamedTuple):
    """Of a file that a run wrote."""

    size: int
    digest: bytes
    text: str | None = None
    array: Value | None = None


@dataclass(frozen=True)
class Trial:
    sources: Sources = field(default_factory=dict)
    status: int | None = 0  # None if it was stopped.
    is_cut: bool = False  # Whether --max-calls stopped the run.
    stdout: str = ""
    stderr: str = ""
    files: Mapping[Path, Content | None] | None = None  # None for a deleted one, or for all under --in-place.
    calls: Sequence[Call] = ()
    last_states: Sequence[Ended] = ()
    probes: Sequence[Probed] = ()
    is_concurrent: bool = False  # Whether several processes or threads made calls, in no fixed order.
    problems: Sequence[Problem] = ()
    processes: int = 1
    traces: int = 0
    xla_compiles: int = 0
    seconds: float = 0.0  # Without importing TensorFlow, observing the calls and shutting Python down.
    cpu_seconds: float = 0.0  # Likewise, and of all its processes.
    peak_bytes: int = 0
    has_gpu: bool = False
    span: tuple[float, float] = (0.0, 0.0)  # When it started and ended, in seconds since 1970.

    @property
    def failure(self) -> str | None:
        """How it ended, if not well."""
        if self.is_cut or self.status == 0:
            return None
        if self.status is None:
            return "took far longer than the first run, and was stopped"
        if self.status < 0:
            return f"was ended by signal {-self.status}"
        errors = _ERROR.findall(self.stderr)
        return (
            f"raised {textwrap.shorten(errors[-1], _SHOWN_CHARACTERS, placeholder=' …')}"
            if errors
            else f"exited with status {self.status}"
        )

    @property
    def last_errors(self) -> list[str]:
        return self.stderr.rstrip().splitlines()[-_SHOWN_LINES:]
