import json
import math
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_retracing.bench.compare.intervals import t_quantile
from tf_retracing.bench.compare.judge import compare
from tf_retracing.bench.compare.policy import Policy
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult, Cell

STEADY = [1.00, 1.02, 0.99, 1.01, 0.98]


@pytest.fixture
def run_compare(cli, write_result, tmp_path):
    def run(before, after, *arguments, **options):
        write_result(before, tensorflow="2.15.1")
        write_result(after, **options)
        return cli("compare", "2.15", "2.22", "--results", tmp_path / "results", *arguments)

    return run


def scaled(factor, samples=STEADY):
    return [factor * sample for sample in samples]


@pytest.mark.parametrize(
    ("metric", "before", "after", "verdict", "status"),
    [
        ("traces", 1, 2, "regression", 1),
        ("traces", 2, 1, "improvement", 0),
        ("traces", 2, 2, "unchanged", 0),
        ("xla_compiles", 0, 1, "regression", 1),
        ("correct", 1, 0, "regression", 1),
        ("traces", 1, None, "regression", 1),
        ("traces", None, None, "missing", 1),
        ("traces", None, 1, "improvement", 0),
        ("traces", math.nan, 1, "not compared", 0),
        ("python_calls", 1000, 1100, "regression", 0),
        ("python_calls", 1000, 1003, "unchanged", 0),
        ("python_calls", 1000, 900, "improvement", 0),
        ("cold_s", STEADY, scaled(1.5), "regression", 1),
        ("cold_s", STEADY, scaled(0.5), "improvement", 0),
        ("cold_s", STEADY, scaled(1.01), "unchanged", 0),
        ("cold_s", STEADY, [1, 3, 0.9, 2, 1.5], "inconclusive", 0),
        ("cold_s", [1.0], [9.0], "inconclusive", 0),
        ("memory_bytes", scaled(1e6), scaled(80e6), "regression", 1),
        ("memory_bytes", [-4096, 0, 0, 4096, 0], scaled(1e6), "unchanged", 0),
    ],
)
def test_verdicts(run_compare, metric, before, after, verdict, status):
    found, out, _ = run_compare({metric: {"tensor": before}}, {metric: {"tensor": after}}, "--json")
    assert ([change["verdict"] for change in json.loads(out)["changes"]], found) == ([verdict], status)


def test_memory_is_shown_as_a_difference_in_bytes(run_compare):
    sides = {"memory_bytes": {"tensor": scaled(10e6)}}, {"memory_bytes": {"tensor": scaled(70e6)}}
    assert run_compare(*sides)[1].startswith("Worse: python_scalars takes 60 MB more memory.")
    out = run_compare(*sides, "--all")[1]
    assert re.search(r"10 MB +70 MB +\+60 MB \(\+5\d to \+6\d\)", out)
    assert "×" not in out


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"machine": "other"}, "different machines"), ({"fingerprint": "0"}, "code differs")],
)
def test_times_are_not_compared_across_machines_or_code_but_counts_are(run_compare, options, reason):
    before = {"cold_s": {"tensor": STEADY}, "traces": {"tensor": 1}}
    after = {"cold_s": {"tensor": scaled(9)}, "traces": {"tensor": 2}}
    status, out, _ = run_compare(before, after, "--all", **options)
    assert status == 1
    assert "Regression: 1, not compared: 1" in out
    assert reason in out


def test_rounds_of_one_run_cancel_drift_and_separate_runs_say_that_they_cannot(run_compare):
    drifting = [1.0, 2.1, 1.4, 0.9, 1.9]
    sides = {"cold_s": {"tensor": drifting}}, {"cold_s": {"tensor": scaled(1.5, drifting)}}
    status, out, _ = run_compare(*sides, "--format=markdown", "--all")
    assert status == 1
    row = "| regression | python_scalars (16) | tensor | Cold | 1.4 s | 2.1 s | 1.50× (1.50 to 1.50) |"
    assert row in out
    status, out, _ = run_compare(*sides, run="two")
    assert status == 0
    assert "timed in separate runs" in out


def test_an_interval_too_wide_to_say_anything_is_put_in_words(run_compare):
    status, out, _ = run_compare({"cold_s": {"tensor": [1, 1, 1]}}, {"cold_s": {"tensor": [1, 2, 4]}})
    assert status == 0
    assert "2.00× (too noisy to bound)" in out


def test_a_missing_result_does_not_pass_and_a_new_one_does(run_compare):
    one, two = {"traces": {"tensor": 1}}, {"traces": {"tensor": 1, "eager": 0}}
    status, out, _ = run_compare(two, one, "--all")
    assert status == 1
    assert "missing: no result on the second side" in out
    assert run_compare(one, two)[0] == 0


def test_python_calls_are_compared_across_machines_but_not_across_code(run_compare):
    sides = {"python_calls": {"tensor": 1000}}, {"python_calls": {"tensor": 2000}}
    assert run_compare(*sides, "--fail-on=python-calls", machine="other")[0] == 1
    assert run_compare(*sides, "--fail-on=python-calls", machine="other", fingerprint="0")[0] == 0


def test_what_only_one_side_opted_into_is_not_missing(run_compare, write_result):
    write_result({"traces": {"tensor": 1}}, tensorflow="2.15.1", workload="real")
    assert (
        run_compare({"traces": {"tensor": 1}, "python_calls": {"tensor": 9}}, {"traces": {"tensor": 1}})[0]
        == 0
    )


def test_the_two_workloads_are_judged_apart(run_compare, write_result):
    for tensorflow, traces in (("2.15.1", 1), ("2.22.0", 2)):
        write_result({"traces": {"tensor": traces}}, tensorflow=tensorflow, workload="real", size=16)
    _, out, _ = run_compare({"traces": {"tensor": 1}}, {"traces": {"tensor": 1}}, "--json")
    assert {c["workload"]: c["verdict"] for c in json.loads(out)["changes"]} == {
        "real": "regression",
        "small": "unchanged",
    }


CELLS = st.one_of(
    st.just(Cell("skipped")), st.lists(st.floats(1e-6, 1e9), min_size=1, max_size=6).map(Cell.of)
)


@given(
    st.dictionaries(st.tuples(st.sampled_from("abc"), st.sampled_from(Metric)), CELLS),
    st.sampled_from(["", "one"]),
)
def test_results_compared_with_themselves_show_no_change(cells, run):
    result = CaseResult("case", 1, "code", {"run": run}, cells=cells)
    verdicts = {change.verdict for change in compare({result.key: result}, {result.key: result}, Policy())}
    assert verdicts <= {"unchanged", "inconclusive", "not worse", "not compared"}


def test_a_much_slower_row_is_listed_even_if_inconclusive_and_a_small_change_in_memory_is_not(run_compare):
    before = {"cold_s": {"tensor": STEADY}, "memory_bytes": {"tensor": scaled(1e6)}}
    status, out, _ = run_compare(
        before, {"cold_s": {"tensor": [1, 4, 2, 2, 3]}, "memory_bytes": {"tensor": scaled(8e6)}}
    )
    assert (status, "Cold" in out, " MB" in out) == (0, True, False)


def test_a_quick_profile_of_a_later_commit_does_not_displace_a_real_run(cli, write_result, tmp_path):
    for tensorflow in ("2.15.1", "2.22.0"):
        write_result({"traces": {"tensor": 1}, "cold_s": {"tensor": STEADY}}, tensorflow=tensorflow)
    write_result({"traces": {"tensor": 2}, "cold_s": {"tensor": [1]}}, commit="b" * 40)
    status, out, _ = cli("compare", "oldest", "newest", "--results", tmp_path / "results")
    assert status == 0
    assert "newest: TensorFlow 2.22.0, Keras 3.16.0, commit aaaaaaaa, on box, samples: 5" in out


def test_two_commits(cli, write_result, tmp_path):
    for tensorflow in ("2.15.1", "2.22.0"):
        write_result({"traces": {"tensor": 1}}, tensorflow=tensorflow, commit="abcd" * 10)
    write_result({"traces": {"tensor": 2}}, commit="1234" * 10)
    command = ["compare", "abcdabcd", "12341234", "--results", tmp_path / "results"]
    assert cli(*command, "--tensorflow=2.22")[0] == 1
    status, _, err = cli(*command)
    assert status == 2
    assert "Choose one with --tensorflow" in err


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        (["2.2", "2.22"], "no results for TensorFlow 2.2. There are for: 2.22.0"),
        (["2.22", "main"], "two TensorFlow versions or two commits"),
        (["beefbeef", "aaaaaaaa"], "There are results for: aaaaaaaa"),
        (["2.22", "2.22", "--case=batch_shapes"], "no results for batch_shapes"),
    ],
)
def test_an_unknown_side_gets_the_known_ones(cli, write_result, tmp_path, sides, message):
    write_result({"traces": {"tensor": 1}})
    status, _, err = cli("compare", *sides, "--results", tmp_path / "results")
    assert status == 2
    assert message in err


def test_a_truncated_file_is_named_and_the_rest_is_still_compared(run_compare, write_result):
    damaged = write_result({"traces": {"tensor": 1}}, tensorflow="2.18.1")
    damaged.write_text(damaged.read_text()[:50])
    status, out, err = run_compare({"traces": {"tensor": 1}}, {"traces": {"tensor": 1}}, "--all")
    assert status == 2
    assert f"{damaged} is truncated" in err
    assert "unchanged: 1" in out


@pytest.mark.parametrize(
    ("tail", "freedom", "tabulated"),
    [(0.025, 1, 12.706), (0.025, 2, 4.303), (0.005, 4, 4.604), (0.0005, 9, 4.781)],
)
def test_t_quantiles_match_the_tables(tail, freedom, tabulated):
    assert t_quantile(tail, freedom) == pytest.approx(tabulated, abs=1e-3)


def test_many_noisy_rows_rarely_raise_a_false_alarm():
    rng = random.Random(0)

    def side():
        cells = {
            (str(i), "cold_s"): Cell.of([rng.lognormvariate(0, 0.5) for _ in range(5)]) for i in range(100)
        }
        return {("case", 1, "small"): CaseResult("case", 1, "code", {"run": "one"}, cells=cells)}

    alarms = sum(
        any(change.verdict == "regression" for change in compare(side(), side(), Policy()))
        for _ in range(100)
    )
    assert alarms <= 3


@pytest.mark.parametrize("wheel", ["tensorflow", "tensorflow-cpu", "pip+tensorflow_cpu"])
def test_counts_under_a_team_s_matrix_take_their_version_from_its_pin(cli, write_result, tmp_path, wheel):
    for version, traces in (("2.15.1", 1), ("2.22.0", 2)):
        path = write_result({"traces": {"tensor": traces}}, tensorflow=version)
        labels = {"env_vars": {}, "requirements": {"tensorflow-hub": "0.16", wheel: version}}
        path.write_text(json.dumps(json.loads(path.read_text()) | labels))
    status, out, _ = cli("compare", "2.15", "2.22", "--results", tmp_path / "results", "--all")
    assert status == 1
    assert re.search(r"tensor +Traces +1 +2", out)
