"""Writes the docs' example of a team's code, with an edit whose effect is known."""

from dataclasses import dataclass
from pathlib import Path

from tools.paths import DOCS

SIZE = 20
YARDSTICK_HASHES = 200_000
# The edits change this source, which wraps the docs' example. Work is added in `start`, which only the cold
# pass runs. In a steady pass, which is much shorter, the same work would be a far larger share of the time.
_FRONT = """import hashlib, logging, time
from ranking import best_film

def start():
    hashlib.pbkdf2_hmac("sha256", b"", b"", {hashes})
    time.sleep({pause})

def recommend(history):
    {line}
    return best_film(history).numpy()
"""
_CASE = """import numpy as np
import front
from tf_retracing.case import Case

case = Case(default_size=20, inputs=lambda size: [np.arange(1, n + 2) for n in range(size)])

@case.variant()
def as_shipped(histories):
    front.start()
    return lambda: [front.recommend(history) for history in histories]

@case.variant()
def yardstick(histories):
    return lambda: front.hashlib.pbkdf2_hmac("sha256", b"", b"", YARDSTICK_HASHES)
""".replace("YARDSTICK_HASHES", str(YARDSTICK_HASHES))


@dataclass(frozen=True)
class KnownEdit:
    """A change to the project whose effect is known, and the threshold in percent to judge it by."""

    label: str
    native_work: float = 0  # This and `sleep` are shares of the cold pass.
    sleep: float = 0
    line: str = "pass"
    threshold: int = 5
    case_file: str = "serving.py"


COMMENT = KnownEdit("A comment", line="pass  # A comment.")
LOG_LINE = KnownEdit("A debug log line in each call", line='logging.getLogger("front").debug("%s", history)')


def write_project(project: Path, edit: KnownEdit, seconds: float = 0, hashes: float = 0) -> None:
    """Write the project with an edit.

    `seconds` is the unedited project's cold time. `hashes` is how many iterations of the hash cost as much.
    """
    front = _FRONT.format(
        hashes=1 + round(edit.native_work * hashes), pause=edit.sleep * seconds, line=edit.line
    )
    (project / "front.py").write_text(front)
    (project / "ranking.py").write_bytes((DOCS / "examples/team/ranking.py").read_bytes())
    (project / "calibration.py").write_text(_CASE)
    (project / "serving.py").write_text(_CASE.rpartition("\n@case.variant()")[0])
