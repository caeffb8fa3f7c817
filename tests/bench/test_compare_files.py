"""`compare` on the JSON of `run` and of `explain`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "released/format_1"
RUN, EXPLAIN = STORED / "run.json", STORED / "explain.json"


def edited(original, tmp_path, change, encoding="utf-8"):
    document = json.loads(original.read_text())
    change(document)
    (tmp_path / "after.json").write_text(json.dumps(document), encoding=encoding)
    return tmp_path / "after.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("more_traces", [0, 1])
def test_a_released_run_is_compared_however_a_shell_saved_it(cli, tmp_path, encoding, more_traces):
    def trace_more(document):
        document["cases"][0]["variants"][0]["traces"] += more_traces

    status, out, _ = cli("compare", RUN, edited(RUN, tmp_path, trace_more, encoding), "--json")
    assert (status, json.loads(out)["cases"][0]["counts"]) == (
        more_traces,
        ["unchanged", "regression"][more_traces],
    )


@pytest.mark.parametrize(
    ("change", "verdicts", "status"),
    [
        ({"line": 99, "file": "elsewhere\\ranker.py", "seconds": 9}, {"unchanged"}, 0),
        ({"traces": 1000}, {"grown"}, 1),
        ({"traces": 2}, {"shrunk"}, 0),
        ({"function": "other"}, {"new", "gone"}, 1),
    ],
)
def test_reports(cli, tmp_path, change, verdicts, status):
    after = edited(
        EXPLAIN, tmp_path, lambda report: [finding.update(change) for finding in report["findings"]]
    )
    found, out, _ = cli("compare", EXPLAIN, after, "--json")
    assert (found, {finding["verdict"] for finding in json.loads(out)["findings"]}) == (status, verdicts)


def test_a_report_of_nothing_is_no_improvement(cli, tmp_path):
    after = edited(EXPLAIN, tmp_path, lambda report: report.update(findings=[], processes=0))
    status, out, _ = cli("compare", EXPLAIN, after)
    assert (status, "incomplete" in out) == (1, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "can't read"),
        ("", "is cut short"),
        ("[]", "not the JSON of"),
        ('{"format": 1, "cpu": "x", "cases": [{}]}', "not the JSON of"),
        ('{"format": 2}', "Upgrade tf-retracing"),
        (EXPLAIN.read_text(), "two of a kind"),
    ],
)
def test_a_bad_file(cli, tmp_path, content, message):
    if content is not None:
        (tmp_path / "bad.json").write_text(content)
    status, _, err = cli("compare", RUN, tmp_path / "bad.json")
    assert status == 2
    assert message in err


def test_neither_an_ascii_stream_nor_a_closed_pipe_passes_for_a_regression():
    command = [sys.executable, "-m", "tf_retracing", "compare", RUN, RUN, "--all"]
    assert b" -> " in subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("figure", [float("nan"), float("inf")])
def test_nan_or_infinity_marks_the_file_as_damaged(cli, tmp_path, figure):
    after = edited(RUN, tmp_path, lambda document: document["cases"][0]["variants"][0].update(traces=figure))
    status, _, errors = cli("compare", RUN, after)
    assert (status, "after.json" in errors) == (2, True)
