"""`report` renders a saved recording, whole or not."""

import json
import re
import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "released/recording_1"


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(STORED, tmp_path / "saved")


@pytest.fixture
def report(cli, tmp_path):
    def report(path):
        status, _, err = cli("report", "--json", tmp_path / "report.json", path)
        assert (status, err) == (0, "")
        return json.loads((tmp_path / "report.json").read_text())

    return report


def test_a_recording_of_format_1_opens_whole(report):
    found = report(STORED)
    assert found["is_complete"]
    assert {(finding["cause"], finding["argument"]) for finding in found["findings"]} == {
        ("stale-capture", "bonus"),
        ("late-variable", None),
        ("python-value", "rate"),
        ("new-dataset", None),
        ("xla-shape", "x"),
    }


def test_it_needs_no_tensorflow(python):
    code = f"import sys, tf_retracing.cli as c; c.main(['report', {str(STORED)!r}]); print(*sys.modules)"
    modules = python("-c", code).stdout.splitlines()[-1].split()
    assert "tf_retracing.explain.report" in modules
    assert not {"tensorflow", "numpy"} & set(modules)


def test_the_recordings_of_several_machines_combine(report, tmp_path):
    for machine in ("first", "second"):
        shutil.copytree(STORED, tmp_path / "cluster" / machine)
    one, both = report(STORED), report(tmp_path / "cluster")
    assert both["traces"] == 2 * one["traces"]
    assert [finding["processes"] for finding in both["findings"]] == [2] * len(one["findings"])


@pytest.mark.parametrize("pattern", ["run.jsonl", "process-*.jsonl", "*.counters"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
@pytest.mark.parametrize("at_a_line_end", [False, True])
def test_a_truncated_recording_gives_what_it_has_and_says_so(report, saved, pattern, kept, at_a_line_end):
    [path] = saved.glob(pattern)
    data = path.read_bytes()
    data = data[: int(kept * len(data))]
    path.write_bytes(data[: data.rfind(b"\n") + 1] if at_a_line_end else data)
    found = report(saved)
    assert not found["is_complete"]
    assert re.search("truncated|cut off", found["notes"][0])
    assert found["findings"] or kept <= 0.5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"tf_retracing_recording": 3}\n', "Upgrade tf-retracing"),
        (b'{"loss": 0.5}\n', "not part of a recording"),
        (b"\xff\x00\n", "not part of a recording"),
    ],
)
def test_a_newer_or_foreign_recording_is_refused(cli, saved, content, message):
    (saved / "run.jsonl").write_bytes(content)
    status, out, err = cli("report", saved)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("name", ["", "missing", "saved/run.jsonl"])
def test_other_paths_are_refused(cli, tmp_path, name):
    (tmp_path / "saved").mkdir()
    (tmp_path / "saved/run.jsonl").write_text("{}\n")
    status, _, err = cli("report", tmp_path / name)
    assert status == 2
    assert "recording" in err


def test_the_page_needs_nothing_else_and_keeps_text_as_text(cli, saved, tmp_path):
    for path in saved.glob("*.jsonl"):
        path.write_text(path.read_text().replace("bonus", "<script>").replace("every_event", "<script>"))
    cli("report", "--html", tmp_path / "page.html", saved)
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|<link|src=|href=|url\(", page)
    traces, memory = (
        [float(y) for y in re.findall(r",(\S+)", points)] for points in re.findall(r'points="(.*?)"', page)
    )
    assert traces == sorted(traces, reverse=True)
    assert (traces[0], traces[-1], min(memory)) == (100, 0, 0)
