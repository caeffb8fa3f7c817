"""`# tf-retracing: ignore` turns a finding into a note, and `explain --github` prints annotations."""

import os
import runpy
from dataclasses import replace
from pathlib import Path

import pytest

import tf_retracing
from tf_retracing.explain.diagnosis import find_problems
from tf_retracing.explain.github import annotation
from tf_retracing.recorder import watch_builds

PROGRAM = """\
import tensorflow as tf
total = tf.function(lambda x: tf.reduce_sum(x), autograph=False)
for length in range(1, 8):
    total(tf.ones(length)){}
"""
OTHER_FAULT = """\
scale = tf.function(lambda factor: tf.ones(2) * factor, autograph=False)
for factor in range(7):
    scale(factor)
"""
STALE = """\
import tensorflow as tf
limit = 1
@tf.function
def clip(x):
    return tf.minimum(x, limit){}
clip(tf.constant(5))
limit = 2
clip(tf.constant(5))
"""


@pytest.fixture
def run(tmp_path):
    def run(source):
        (tmp_path / "program.py").write_text(source)
        runpy.run_path(str(tmp_path / "program.py"))

    return run


@pytest.mark.parametrize(
    ("comment", "findings", "note"),
    [
        ("  # tf-retracing: ignore", 0, "[shape] is ignored, as its line asks: 7 traces."),
        ("  # noqa: B018  #tf-retracing:ignore, since there are only seven", 0, "is ignored"),
        ("  # tf-retracing: ignore[dtype, shape]", 0, "is ignored"),
        (" " * 200 + "# tf-retracing: ignore", 0, "is ignored"),
        ("  # tf-retracing: ignore[dtype]", 1, None),
        ("  # tf-retracing: ignore [dtype", 1, None),
        ("  # tf-retracing: ignored once, but no longer", 1, None),
        ("  # tf-retracing: ignore[shpae]", 1, "'shpae' is not the name of a cause"),
    ],
    ids=range(8),
)
def test_a_comment_turns_its_finding_into_a_note(run, comment, findings, note):
    with tf_retracing.record() as report:
        run(PROGRAM.format(comment))
    assert (len(report.findings), report.traces) == (findings, 7)
    assert [note in text for text in report.notes] == ([True] if note else [])
    assert ("apart from 1 that you ignore" in str(report)) == (not findings)


def test_a_wrong_answer_can_be_ignored_too(run):
    with tf_retracing.record() as report:
        run(STALE.format("  # tf-retracing: ignore[stale-capture]"))
    assert (report.findings, "[stale-capture] is ignored" in report.notes[0]) == ([], True)


def test_a_budget_forgives_the_ignored_repeats_and_no_others(run):
    ignored = PROGRAM.format("  # tf-retracing: ignore")
    with tf_retracing.trace_budget(1, retraces=0):
        run(ignored)
    with (
        pytest.raises(tf_retracing.TraceBudgetExceeded, match="6 retraces, 0 allowed") as failure,
        tf_retracing.trace_budget(),
    ):
        run(ignored + OTHER_FAULT)
    assert "[shape]" not in str(failure.value)


def test_fix_is_given_only_the_other_finding(run):
    with watch_builds() as recording:
        run(PROGRAM.format("  # tf-retracing: ignore") + OTHER_FAULT)
    assert [problem.finding.cause for problem in find_problems([recording])] == ["python-value"]


def test_annotations_start_a_line_name_the_file_from_the_root_and_leave_out_the_ignored(
    write, explain, tmp_path
):
    write(PROGRAM.format("  # tf-retracing: ignore"), OTHER_FAULT, "print('no newline', end='')\n")
    done = explain("--github", "program.py", env=os.environ | {"GITHUB_WORKSPACE": str(tmp_path.parent)})
    own, line = done.stdout.splitlines()
    assert (own, done.returncode) == ("no newline", 0)
    assert line.startswith(f"::warning file={tmp_path.name}/program.py,line=7,title=tf-retracing%3A ")
    assert "%0ACost: 7 traces.%0AFix: " in line


def test_users_text_cannot_end_an_annotation_or_start_another(run):
    with tf_retracing.record() as report:
        run(PROGRAM.format(""))
    hostile = "a,b::c%0A\r\n::error::\x1b"
    finding = replace(report.findings[0], file=f"{hostile}.py", function=hostile, changes=(hostile,))
    line = annotation(finding, Path("/r"), Path("/r"))
    _, properties, message = line.split("::", 2)
    assert line.isprintable()
    assert [pair.partition("=")[0] for pair in properties.split(",")] == ["warning file", "line", "title"]
    assert r"a,b::c%250A\r\n::error::\x1b" in message


def test_a_notebook_s_annotation_has_no_line(run):
    with tf_retracing.record() as report:
        run(PROGRAM.format(""))
    finding = replace(report.findings[0], file="study.ipynb, cell 3")
    assert annotation(finding, Path("/r"), Path("/r")).startswith("::warning file=study.ipynb,title=")
