"""`explain` runs a notebook in IPython, or its plain cells without it."""

import json
import os
import re
import textwrap

import pytest


@pytest.fixture
def run(write, explain, monkeypatch, tmp_path):
    """Return a function that explains a notebook. Its first cell is prose, so the code starts at cell 2."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))

    def run(*sources, **options):
        cells = [{"cell_type": "code", "source": textwrap.dedent(code).splitlines(True)} for code in sources]
        notebook = {"cells": [{"cell_type": "markdown", "source": "# Title"}, *cells]}
        write(json.dumps(notebook), name="work/study.ipynb")
        return explain("work/study.ipynb", **options)

    return run


@pytest.fixture
def without_ipython(write, tmp_path):
    write("import sys; sys.modules['IPython'] = None", name="hooks/sitecustomize.py")
    return {**os.environ, "PYTHONPATH": str(tmp_path / "hooks")}


@pytest.fixture(params=[pytest.param("IPython", marks=pytest.mark.notebook), "plain"])
def environment(request):
    return request.getfixturevalue("without_ipython") if request.param == "plain" else None


def test_cells_run_in_their_folder_and_stop_at_an_error(write, run, environment):
    write("word = 'hello'", name="work/helpers.py")
    write("raise ImportError", name="pdb.py")
    result = run(
        "from __future__ import annotations\nimport helpers, os, pickle",
        "",
        "class Point:\n    x: Undefined\n'Not shown'",
        "print(helpers.word, pickle.loads(pickle.dumps(Point)))\ndisplay([os.path.exists('study.ipynb')])",
        "\n\n1 / 0",
        "print('too far')",
        env=environment,
    )
    assert (result.returncode, result.stdout) == (1, "hello <class '__main__.Point'>\n[True]\n")
    assert re.search(r'"<study.ipynb, cell 6>", line 3, .*\n    1 / 0', result.stderr)
    assert result.stderr.count("ZeroDivisionError") == 1


@pytest.mark.parametrize(
    ("ending", "status"), [("exit()", 0), ("raise SystemExit(7)", 7), ("raise KeyboardInterrupt", 130)]
)
def test_a_cell_ends_the_run_as_a_script_would(run, environment, ending, status):
    result = run(ending, "print('too far')", env=environment)
    assert (result.returncode, result.stdout) == (status, "")


@pytest.mark.parametrize("source", ["%%time\npass", "!ls", "await task"])
def test_without_ipython_nothing_runs_unless_every_cell_can(run, without_ipython, source):
    result = run("print('ran')", source, env=without_ipython)
    assert (result.returncode, result.stdout) == (2, "")
    assert "cell 3 is not plain Python (line 1" in result.stderr
    assert "pip install ipython" in result.stderr


@pytest.mark.notebook
def test_what_only_ipython_can_run(run):
    result = run(
        "%matplotlib widget\n%config InlineBackend.figure_format = 'svg'\n%store -r",
        "%load_ext autoreload\n%autoreload 2",
        "import asyncio\ntask = asyncio.ensure_future(asyncio.sleep(0, 'awaited'))",
        "word = await task\nlines = !echo {word}\nlines",
        "print(_, get_ipython().user_ns is globals())",
        "#@title Install\n%%capture out\nprint('hidden')\n!echo too",
        "def show(words):\n    %time print(words)\nshow(out.stdout.split())",
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("['awaited'] True\n['hidden', 'too']\nCPU times")


@pytest.mark.notebook
@pytest.mark.parametrize(
    ("source", "message"),
    [("%%capture\n1 / 0", "ZeroDivisionError"), ("def broken(:", "SyntaxError"), ("%nonsense", "not found")],
)
def test_any_error_in_ipython_is_shown_and_stops_the_run(run, source, message):
    result = run(source, "print('too far')")
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.mark.parametrize("text", ["print(1)", "[]", '{"cells": [{}]}'])
def test_a_broken_notebook(write, explain, text):
    write(text, name="study.ipynb")
    result = explain("study.ipynb")
    assert result.returncode == 2
    assert "is not a notebook" in result.stderr


DEFINE = """
    import tensorflow as tf
    def clipper():
        @tf.function
        def clip(x, limit):
            if x > limit:
                x = x * 0
            return x
        return clip
    x = tf.constant(3)
"""
LOOP = "clip = clipper()\nfor limit in range(6):\n    clip(x, limit)"


def places(result):
    return sorted(
        (finding["file"], finding["line"], finding["source"]) for finding in result.report["findings"]
    )


@pytest.mark.slow
def test_a_finding_names_its_cell_and_autograph_works(run, without_ipython):
    assert places(run(DEFINE, LOOP, env=without_ipython)) == [("study.ipynb, cell 3", 3, "clip(x, limit)")]


@pytest.mark.slow
@pytest.mark.notebook
def test_a_finding_keeps_its_cell_and_line_under_any_magic(run):
    result = run(
        f"%%time{textwrap.dedent(DEFINE)}",
        f"\n\n{LOOP}",
        f"%%capture\n%%time\n\n{LOOP}\n'a last value'",
        f"%%timeit -n1 -r1\n{LOOP}",
        "clip = clipper()\nfor limit in range(6):\n    y = %time clip(x, limit)",
        "import asyncio\nf = tf.function(lambda n: x if x > n else -x)\n!true\n"
        "for n in range(6):\n    await asyncio.sleep(0, f(n))",
    )
    assert result.returncode == 0, result.stderr
    assert places(result) == [
        ("study.ipynb, cell 3", 5, "clip(x, limit)"),
        ("study.ipynb, cell 4", 6, "clip(x, limit)"),
        ("study.ipynb, cell 5", 4, "clip(x, limit)"),
        ("study.ipynb, cell 6", 3, "y = clip(x, limit)"),
        ("study.ipynb, cell 7", 5, "await asyncio.sleep(0, f(n))"),
    ]
