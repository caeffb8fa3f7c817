"""The report as text, data and HTML."""

import json
import multiprocessing
import time

import pytest
import tensorflow as tf

import tf_retracing


def report_on(values):
    f = tf.function(lambda value: tf.zeros([]), autograph=False)
    with tf_retracing.record() as report:
        for value in values:
            f(value)
    return report


def test_text_data_and_html_agree():
    report = report_on(range(6))
    data = json.loads(json.dumps(report.to_dict()))
    assert data == report.to_dict()
    assert data["format"] == 1
    [finding] = data["findings"]
    assert {"function", "cause", "argument", "file", "line", "traces", "seconds", "case"} <= set(finding)
    for rendered in (str(report), report._repr_html_()):
        assert f"test_report.py:{finding['line']}" in rendered
        assert "f(value)" in rendered
        assert "value: 0 → 1 → 2 → 3 → … (6 in all)" in rendered
        assert "6 traces" in rendered
        assert "% of the run" in rendered
        assert "tf-retracing run python_scalars" in rendered


def test_values_stay_text():
    report = report_on(f"<script>\x1b[2J\n\u202e{n}" for n in range(6))
    assert "<script>" not in report._repr_html_()
    assert "&lt;script&gt;" in report._repr_html_()
    assert all(line.isprintable() for line in str(report).split("\n"))


def test_a_types_name_stays_text():
    hostile = type("\x1b[2J<b>" * 1000, (), {})
    report = report_on(hostile() for _ in range(6))
    assert "\x1b" not in str(report)
    assert "<b>" not in report._repr_html_()
    assert len(str(report)) < 1500


def test_huge_values_do_not_flood_it():
    report = report_on(str(n) + "x" * 100_000 for n in range(50))
    assert len(json.dumps(report.to_dict())) < 2000


def test_a_users_repr_is_never_needed():
    class Hostile:
        def __repr__(self):
            raise RuntimeError("no repr")

    assert "<Hostile>" in str(report_on(Hostile() for _ in range(6)))


def test_it_comes_after_an_exception():
    f = tf.function(lambda value: tf.zeros([]), autograph=False)
    with pytest.raises(KeyboardInterrupt), tf_retracing.record() as report:
        for value in range(6):
            f(value)
        raise KeyboardInterrupt
    assert report.findings[0].cause == "python-value"


def test_a_block_that_raises_is_not_called_healthy():
    with pytest.raises(KeyError), tf_retracing.record() as report:
        raise KeyError
    assert "The run was incomplete" in str(report)
    assert "tf-retracing: No " not in str(report)


def test_a_block_with_workers_says_that_it_could_not_see_them():
    with tf_retracing.record() as report:
        worker = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(60,))
        worker.start()
    worker.kill()
    worker.join()
    assert "Child processes weren't recorded" in report.notes[0]
    assert "tf-retracing: No " not in str(report)


def test_it_cannot_be_mistaken_for_healthy_before_the_end():
    with tf_retracing.record() as report:
        assert "tf-retracing: No " not in str(report)
        with pytest.raises(RuntimeError, match="after the `with` block"):
            _ = report.findings


@pytest.mark.notebook
def test_a_notebook_cell_is_named_as_the_reader_sees_it():
    from nbclient import NotebookClient
    from nbformat.v4 import new_code_cell, new_notebook

    imports = "import tensorflow as tf, tf_retracing; f = tf.function(lambda n: tf.zeros([]))"
    block = "with tf_retracing.record() as report:\n    [f(n) for n in range(6)]\nreport"
    notebook = new_notebook(cells=[new_code_cell(imports), new_code_cell(block)])
    NotebookClient(notebook).execute()
    html = notebook.cells[1].outputs[-1].data["text/html"]
    assert "Cell In[2]:2" in html
    assert "[f(n) for n in range(6)]" in html
