"""However a file is written, an edit changes only what it must, and its diff applies."""

import ast
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hypothesis import given
from hypothesis import strategies as st

from tf_retracing.explain.diagnosis import find_problems
from tf_retracing.fix.edits import candidates_for
from tf_retracing.fix.patches import unified_diff
from tf_retracing.fix.source import Project
from tf_retracing.recording import Argument, Build, Function, Kind, Origin, Recording, Site


class Style(NamedTuple):
    tf: str
    indent: str
    newline: str
    encoding: str
    ends_line: bool
    options: str
    call: str
    file_name: str


STYLES = st.builds(
    Style,
    st.sampled_from(["tf", "tensorflow", "flow"]),
    st.sampled_from(["    ", "  ", "\t"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "latin-1"]),
    st.booleans(),
    st.sampled_from(["", "()", "(autograph=True)", "( autograph = True , )", "(\n>autograph=True  # yes\n)"]),
    st.sampled_from(
        [
            "step(x, n)",
            "print('é', step(x,rate = (n + 1)))  # é",
            "y = [step(\n>>x,  # first\n>>n if n else 1,\n>)]",
            "y = f'{step(x, n):.2f} é'",
            "y = 1; step(x, \\\n>>n)",
        ]
    ),
    st.sampled_from(["train.py", "my träin.py"]),
)


def source(style):
    alias = "" if style.tf == "tensorflow" else f" as {style.tf}"
    text = f"""# coding: {style.encoding.removesuffix("-sig")}
import tensorflow{alias}   # café
\x0c
@{style.tf}.function{style.options}
def step(x, rate):
>return x / x.shape[ 0 ] * rate   # mean

for n in range(9):
>{style.call}"""
    text = (text + "\n" * style.ends_line).replace(">", style.indent)
    return text.replace("\n", style.newline).encode(style.encoding)


def problem_in(path, style, varying):
    """Return the problem that recording the file would give, without running TensorFlow."""
    function = Function("step", ("step",), Origin.USER, Site(str(path), 4), positional=("x", "rate"))
    site = Site(str(path), 9 + style.options.count("\n"))
    builds = []
    for n in range(9, 18):
        x = Argument(Kind.TENSOR, "Tensor", shape=(n if varying == "x" else 3, *[70] * 9), dtype="float32")
        rate = Argument(Kind.VALUE, "float", str(n / 2), n) if varying == "rate" else x._replace(shape=())
        call = Argument(Kind.CONTAINER, "call", children=(("x", x), ("rate", rate)))
        builds.append(Build(function, n, site, None, call, is_first=n == 9))
    [problem] = find_problems([Recording(builds)])
    return problem


@given(STYLES, st.sampled_from(["x", "rate"]))
def test_an_edit_keeps_comments_encoding_line_ends_and_names_and_its_diff_applies(style, varying):
    with TemporaryDirectory() as folder:
        path = Path(folder).resolve() / style.file_name
        path.write_bytes(original := source(style))
        candidates = candidates_for(problem_in(path, style, varying), Project())
        for candidate in candidates:
            edited = candidate.sources[path]
            text = edited.decode(style.encoding)
            names = {node.id for node in ast.walk(ast.parse(edited)) if isinstance(node, ast.Name)}
            assert names <= {style.tf, "step", "x", "rate", "n", "y", "print", "range"}
            assert edited[:30] == original[:30]
            assert text.count("\n") == text.count(style.newline)
            assert text.endswith("\n") == style.ends_line
            assert comments(text) == comments(original.decode(style.encoding))
        first = candidates[0].sources
        expected = f"{style.tf}.shape(x)[ 0 ]" if varying == "x" else f", {style.tf}.float32)"
        assert expected in first[path].decode(style.encoding)
        for command in (["git", "apply"], ["patch", "-p1"]):
            path.write_bytes(original)
            subprocess.run(command, input=unified_diff({path: original}, first), cwd=folder, check=True)
            assert path.read_bytes() == first[path]


def comments(text):
    return [line.partition("#")[2] for line in text.split("\n") if "#" in line]
