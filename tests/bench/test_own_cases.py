"""A case file of the user's own."""

import json
import subprocess
import sys

import pytest

from tf_retracing.bench.asv import names

HEAD = "from tf_retracing.case import Case\n"
CASE = "case = Case(default_size=3, inputs=range)\n"
VARIANT = "@case.variant()\ndef mine(inputs):\n    return lambda: 1 / inputs[0]\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "can't open the case"),
        (HEAD + "case = (", "line 2: '(' was never closed"),
        (HEAD + "case = Case(default_size=N, inputs=range)", "line 2: write out the value of `N`"),
        (HEAD + "case = Case(default_size=3)", "line 2: Case needs inputs="),
        (HEAD + "case = Case(default_size=3, inputs=range, size=2)", "line 2: Case takes no size"),
        (HEAD + CASE, "no function that is decorated"),
        (HEAD + CASE + VARIANT.replace("()", "", 1), "line 3: write @case.variant() with its brackets"),
        (HEAD + "import nowhere\n" + CASE + VARIANT, "No module named 'nowhere' (my-case.py, line 2)"),
    ],
)
def test_a_bad_file_gets_its_line_and_the_cause(cli, tmp_path, source, message):
    if source:
        (tmp_path / "my-case.py").write_text(source)
    status, out, err = cli("run", tmp_path / "my-case.py")
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.slow
def test_a_variant_that_raises_is_reported_with_its_line(cli, tmp_path):
    (tmp_path / "batch_shapes.py").write_text(HEAD + CASE + VARIANT, encoding="utf-8-sig", newline="\r\n")
    status, out, _ = cli("run", tmp_path / "batch_shapes.py", "--json")
    [variant] = json.loads(out)["cases"][0]["variants"]
    assert (status, variant["error"]) == (1, "ZeroDivisionError: division by zero (batch_shapes.py, line 5)")


def test_results_are_read_whatever_a_team_calls_its_module():
    assert names.parse("speed.retracing.serving.track_traces") == names.parse("cases.serving.track_traces")


@pytest.mark.slow
def test_under_asv_a_variant_that_turned_wrong_fails_and_is_no_improvement(tmp_path):
    case = "case = Case(default_size=3, inputs=lambda size: [size], reference=lambda inputs: 3)\n"
    (tmp_path / "wrong.py").write_text(HEAD + case + VARIANT)
    code = "from tf_retracing.asv import *; benchmarks('wrong.py')['wrong']().track_correct('mine', 3)"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.endswith("RuntimeError: its output differs from the reference\n")
