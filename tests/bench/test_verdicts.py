"""What each kind of evidence earns, for sides that were timed in pairs."""

import json
import math
import random
import re
from dataclasses import replace

import pytest

from tf_retracing.bench.catalog import find_case, select_cases
from tf_retracing.bench.compare.headline import headline
from tf_retracing.bench.compare.judge import compare
from tf_retracing.bench.compare.overview import case_verdicts
from tf_retracing.bench.compare.policy import Policy
from tf_retracing.bench.compare.render import Comparison, as_text
from tf_retracing.bench.compare.samples import CONFIDENCE, FALSE_ALARM_RATE, Criteria, judge_samples
from tf_retracing.bench.metrics import Metric
from tf_retracing.bench.results import CaseResult, Cell

DRIFTING = [1.0, 1.4, 0.8, 1.2, 0.9, 1.1]
JITTER = [1.004, 0.996, 1.0, 1.005, 0.995, 1.0]


def times(factor, jitter=JITTER):
    return [factor * time * noise for time, noise in zip(DRIFTING, jitter, strict=True)]


@pytest.fixture
def run_compare(cli, write_result, tmp_path):
    """`tensor` and the baseline have one trace and drifting times, unless a side says otherwise."""

    def run(after, *arguments, before=None, **options):
        usual = {"traces": 1, "python_calls": 1000, "cold_s": DRIFTING}
        for tensorflow, changes in (("2.15.1", before or {}), ("2.22.0", after)):
            metrics = {
                metric: {name: changes.get((name, metric), value) for name in ("tensor", "eager")}
                for metric, value in usual.items()
            }
            own = options if changes is after else {}
            write_result(metrics, tensorflow=tensorflow, **{"timing": "paired", **own})
        return cli("compare", "2.15", "2.22", "--results", tmp_path / "results", *arguments)[:2]

    return run


SLOWER = {("tensor", "cold_s"): times(1.1)}
MORE_CALLS = {("tensor", "python_calls"): 1200}


@pytest.mark.parametrize(
    ("after", "arguments", "verdict", "status"),
    [
        (SLOWER, [], "regression", 1),
        (SLOWER, ["--threshold=15"], "unchanged", 0),
        (SLOWER, ["--fail-on=counts,memory"], "regression", 0),
        ({("tensor", "cold_s"): times(1.03)}, [], "unchanged", 0),
        ({("tensor", "cold_s"): times(1.03)}, ["--threshold=1%"], "regression", 1),
        ({("tensor", "cold_s"): times(1.05)}, [], "inconclusive", 0),
        ({("tensor", "cold_s"): times(0.9)}, [], "improvement", 0),
        ({("tensor", "cold_s"): times(0.955)}, [], "not worse", 0),
        ({("tensor", "cold_s"): times(0.955)}, ["--fail-on=inconclusive"], "not worse", 0),
        ({("tensor", "cold_s"): times(1.05)}, ["--fail-on=inconclusive"], "inconclusive", 1),
        ({("tensor", "cold_s"): times(1.05)}, ["--fail-on=counts,inconclusive"], "inconclusive", 0),
        (SLOWER, ["--fail-on=inconclusive"], "regression", 1),
        (MORE_CALLS, [], "unchanged", 0),
        (MORE_CALLS, ["--fail-on=time", "--fail-on=python-calls"], "regression", 1),
        ({("eager", "cold_s"): times(3), ("eager", "python_calls"): 9000}, [], "unchanged", 0),
        ({("eager", "cold_s"): times(1, [1, 2, 1, 2, 1, 1])}, [], "unchanged", 0),
        ({("eager", "cold_s"): None}, [], "regression", 1),
        ({("tensor", "traces"): None}, ["--fail-on=time"], "regression", 1),
    ],
)
def test_a_case_s_verdict_and_the_exit_status(run_compare, after, arguments, verdict, status):
    found, out = run_compare(after, "--json", *arguments)
    assert (json.loads(out)["cases"][0]["verdict"], found) == (verdict, status)


@pytest.mark.parametrize(
    ("after", "options", "sentence"),
    [
        ({}, {}, "No regression: counts are the same, and times within 5%."),
        (SLOWER, {}, "Worse: python_scalars takes 10% longer in tensor."),
        (
            {("tensor", "traces"): 9, ("tensor", "cold_s"): times(2.4)},
            {},
            "Worse: python_scalars goes from 1 to 9 traces and takes 2.4× as long in tensor.",
        ),
        ({("tensor", "traces"): None}, {}, "Worse: python_scalars (tensor: now fails)."),
        (
            {("tensor", "cold_s"): times(0.7)},
            {},
            "No regression, and better: python_scalars takes 30% less time",
        ),
        (
            {},
            {"machine": "other"},
            "No regression was shown, but one can't be ruled out: measured on different",
        ),
        (
            {},
            {"run": "two"},
            "No regression was shown, but one can't be ruled out: the sides were timed in separate runs",
        ),
        (
            {},
            {"timing": "in turn"},
            "No regression was shown, but one can't be ruled out: only one side was held",
        ),
    ],
)
def test_the_first_sentence(run_compare, after, options, sentence):
    assert run_compare(after, **options)[1].startswith(sentence)


def test_the_first_sentence_counts_a_case_once_however_many_sizes_it_has():
    def results(traces):
        cells = {("tensor", Metric.TRACES): Cell.of([traces])}
        sizes = [("first", 2), ("first", 4), ("second", 2)]
        return {(case, size, "small"): CaseResult(case, size, "", {}, cells=cells) for case, size in sizes}

    changes = compare(results(1), results(2), Policy())
    assert headline(case_verdicts(changes), changes, Policy()) == (
        "Worse in 2 of 2 cases: first goes from 1 to 2 traces."
    )


def comparison(before, after, runtimes=({}, {}), **policy):
    """Each side gives the cells of each case's only variant."""
    sides = [
        {
            (case, 1, "small"): CaseResult(
                case,
                1,
                "code",
                {"run": "one", "timing": "paired", **runtime},
                cells={("only", metric): cell for metric, cell in cells.items()},
            )
            for case, cells in side.items()
        }
        for side, runtime in zip((before, after), runtimes, strict=True)
    ]
    return Comparison.of(("old", "new"), sides, Policy(**policy))


def cold(factor, **phases):
    return {Metric.COLD: Cell.of(times(factor)).split_like(phases)}


@pytest.mark.parametrize(
    ("after", "ending"),
    [
        (cold(2.7, xla=2.2, tracing=0.5), "2.7× as long, and nearly all of that is XLA's compiler."),
        (cold(2, xla=0.9, tracing=1.1), "2.0× as long, and most of that is tracing."),
        (
            cold(2, xla=0.8, tracing=0.8, other=0.4),
            "2.0× as long, and the largest part of that is outside graphs.",
        ),
        (cold(0.6, xla=0.5, tracing=0.1), "40% less time, and nearly all of that is tracing."),
        (cold(2), "2.0× as long."),
    ],
)
def test_a_change_in_time_names_its_phase(after, ending):
    assert comparison({"job": cold(1, xla=0.5, tracing=0.5)}, {"job": after}).headline.endswith(ending)


def test_the_largest_change_leads_and_each_changed_case_gets_one_line():
    factors = {"small": 1.2, "large": 3, "same": 1, "quick": 0.5}
    noisy = {Metric.COLD: Cell.of(times(1.04, [1.05, 0.95] * 3))}
    found = comparison(
        dict.fromkeys([*factors, "noisy"], cold(1)),
        {**{case: cold(by) for case, by in factors.items()}, "noisy": noisy},
    )
    first, _, table, rest, _ = as_text(found, markdown=False, everything=False).split("\n\n")
    assert first == "Worse in 2 of 5 cases: large takes 3.0× as long."
    assert [line.split()[1] for line in table.splitlines()[1:]] == ["large", "small", "noisy", "quick"]
    assert re.search(r"Cold: 1.\d s → 1.\d s, 1.04× \(0.\d+ to 1.\d+\), at worst \d+% longer", table)
    assert rest == "Unchanged: same."


@pytest.mark.parametrize(
    ("instructions", "time", "passes"),
    [(1.02, None, True), (1.2, None, False), (1.2, 1.0, True), (1.2, 1.05, False)],
)
def test_instructions_decide_unless_paired_times_clear_the_change(instructions, time, passes):
    before, after = (
        {"job": {Metric.INSTRUCTIONS: Cell.of([count * 1e8]), **(cold(factor) if time else {})}}
        for count, factor in ((1, 1), (instructions, time))
    )
    found = comparison(before, after)
    assert found.passes == passes
    assert passes or found.headline == "Worse: job runs 20% more instructions."
    assert "Instructions are not time" in as_text(found, markdown=False, everything=False)


def counted(millions, **phases):
    return {Metric.INSTRUCTIONS: Cell.of([millions * 1e6]).split_like(phases)}


SEPARATE_RUNS = {}, {"run": "two"}


def memory(megabytes):
    return {Metric.MEMORY: Cell.of([megabytes * 1e6 + n for n in range(6)])}


def test_one_settled_time_does_not_speak_for_an_open_one():
    before = counted(100) | cold(1) | {Metric.STEADY: Cell.of(times(1))}
    after = counted(100) | cold(1.4) | {Metric.STEADY: Cell.of(times(0.4))}
    runs = comparison({"job": before}, {"job": after}, SEPARATE_RUNS)
    assert [row.verdict for row in runs.changes] == ["unchanged", "inconclusive", "not worse"]
    assert runs.headline.endswith("Time wasn't judged.")


@pytest.mark.parametrize(
    ("after", "fail_on", "passes"),
    [
        ({Metric.TRACES: Cell.of([1])}, ("counts",), True),
        ({Metric.TRACES: Cell.of([1])}, ("time",), False),
        ({Metric.TRACES: Cell("skipped")}, ("counts",), False),
    ],
)
def test_failing_on_inconclusive_needs_something_of_the_named_kinds_to_be_judged(after, fail_on, passes):
    sides = {"job": {Metric.TRACES: Cell.of([1])}}, {"job": after}
    found = comparison(*sides, fail_on=fail_on, fails_if_inconclusive=True)
    assert found.passes == passes
    assert passes or "can't be ruled out" in as_text(found, markdown=False, everything=False)
    assert comparison(*sides, fail_on=fail_on).passes


def test_a_newly_skipped_variant_fails_on_inconclusive_whichever_kind_is_named():
    runs, skips = ({Metric.TRACES: cell} for cell in (Cell.of([1]), Cell("skipped")))
    before, after = {"job": runs, "other": cold(1)}, {"job": skips, "other": cold(1)}
    assert not comparison(before, after, fail_on=("time",), fails_if_inconclusive=True).passes


def test_a_variant_that_is_newly_skipped_leaves_its_case_inconclusive():
    found = comparison({"job": {Metric.TRACES: Cell.of([1])}}, {"job": {Metric.TRACES: Cell("skipped")}})
    assert found.headline.endswith("can't be ruled out: skipped on the second side only.")


@pytest.mark.parametrize(
    ("megabytes", "policy", "words"),
    [
        (4001, {}, "takes 4,000 MB more memory; it also runs 3.0× as many instructions"),
        (21, {}, "runs 3.0× as many instructions"),
        (21, {"fail_on": ("memory",)}, "takes 20 MB more memory"),
    ],
)
def test_memory_is_named_if_it_is_the_largest_change_or_the_one_that_fails(megabytes, policy, words):
    found = comparison({"job": counted(100) | memory(1)}, {"job": counted(300) | memory(megabytes)}, **policy)
    assert found.headline == f"Worse: job {words}."


def test_an_inconclusive_line_shows_the_largest_open_change_with_its_own_reason():
    traces = {Metric.TRACES: Cell.of([1])}
    before, after = ({"job": traces | cold(time) | memory(size)} for time, size in ((0.01, 0.1), (0.3, 0.5)))
    found = comparison(before, after, ({"cpu_model": "1"}, {"cpu_model": "2"}))
    assert re.search(r"Cold: .* different machines", as_text(found, markdown=False, everything=False))

    before, after = ({"job": cold(1) | counted(millions)} for millions in (100, 300))
    found = comparison(before, after, ({"python_build": "1"}, {"python_build": "2", "run": "two"}))
    assert found.headline.endswith("counted with different builds of Python.")


def test_a_count_on_one_workload_does_not_hide_a_cost_on_another():
    def results(traces, millions):
        cells = {"real": {Metric.TRACES: Cell.of([traces])}, "small": counted(millions)}
        return {
            ("job", 1, workload): CaseResult(
                "job", 1, "code", workload=workload, cells={("only", name): own[name] for name in own}
            )
            for workload, own in cells.items()
        }

    assert Comparison.of(("old", "new"), (results(0, 100), results(9, 300)), Policy()).headline == (
        "Worse: job goes from 0 to 9 traces on the real workload; "
        "it also runs 3.0× as many instructions on the small workload."
    )


@pytest.mark.parametrize("metric", [Metric.INSTRUCTIONS, Metric.PYTHON_CALLS])
@pytest.mark.parametrize("counts", [(0, 5), (5, 0)])
def test_zero_instructions_or_python_calls_are_not_compared(metric, counts):
    found = comparison(*({"job": {metric: Cell.of([count])}} for count in counts))
    assert [row.verdict for row in found.changes] == ["not compared"]


@pytest.mark.parametrize("onednn", ["on", "off"])
def test_instructions_come_with_a_caution_if_the_kernels_may_differ(onednn):
    found = comparison({"job": counted(1)}, {"job": counted(2)}, ({"onednn": "on"}, {"onednn": onednn}))
    assert ("other kernels" in as_text(found, markdown=False, everything=False)) == (onednn == "off")


@pytest.mark.parametrize(
    ("after", "sentence"),
    [
        (
            counted(101) | cold(1.2),
            "No regression: counts are the same, and instructions within 5%. Time wasn't",
        ),
        (
            counted(230, xla=180, tracing=50) | cold(1),
            "Worse: job runs 2.3× as many instructions, and nearly all of that is XLA",
        ),
        (counted(120) | cold(0.3), "Worse: job runs 20% more instructions."),
        (counted(100) | cold(9), "Worse: job takes 9.0× as long."),
        (counted(93) | cold(1), "No regression, and better: job runs 7.0% fewer instructions."),
        (cold(1), "No regression was shown, but one can't be ruled out"),
    ],
)
def test_in_separate_runs_instructions_decide_and_only_a_huge_slowdown_counts(after, sentence):
    before = counted(100, xla=50, tracing=50) | cold(1)
    assert comparison({"job": before}, {"job": after}, SEPARATE_RUNS).headline.startswith(sentence)


def test_a_variant_that_was_too_long_to_count_is_not_cleared_by_the_others_instructions():
    sides = comparison({"job": counted(100)}, {"job": counted(100)}, SEPARATE_RUNS).sides
    for side in sides:
        refused = {("long", Metric.INSTRUCTIONS): Cell("skipped"), ("long", Metric.COLD): Cell.of(DRIFTING)}
        side["job", 1, "small"].cells |= refused
    assert [case.verdict for case in case_verdicts(compare(*sides, Policy()))] == ["inconclusive"]


ONE_TRACE = {Metric.TRACES: Cell.of([1])}


@pytest.mark.parametrize("state", ["skipped", "failed", "not measured"])
def test_a_lost_count_of_instructions_is_neither_a_pass_nor_a_failed_variant(state):
    lost = {"job": ONE_TRACE | {Metric.INSTRUCTIONS: Cell(state)}}
    found = comparison({"job": ONE_TRACE | counted(1)}, lost, SEPARATE_RUNS)
    assert "can't be ruled out: the second side's count of instructions" in found.headline
    assert (found.passes, replace(found, policy=Policy(fails_if_inconclusive=True)).passes) == (True, False)
    assert comparison(lost, {"job": ONE_TRACE | counted(1)}).cases[0].instructions == "not compared"


def test_instructions_do_not_stand_in_for_time_if_only_time_may_fail():
    sides = comparison({"job": counted(1) | cold(1)}, {"job": counted(1) | cold(1.3)}, SEPARATE_RUNS).sides
    assert not Comparison.of(
        ("old", "new"), sides, Policy(fail_on=("time",), fails_if_inconclusive=True)
    ).passes


def test_one_more_trace_does_not_hide_another_variant_s_tenfold_work():
    sides = comparison(
        {"job": counted(1), "other": counted(1)}, {"job": counted(10), "other": counted(2)}
    ).sides
    for side, traces in zip(sides, (16, 17), strict=True):
        side["job", 1, "small"].cells["bad", Metric.TRACES] = Cell.of([traces])
    assert Comparison.of(("old", "new"), sides, Policy()).headline == (
        "Worse in 2 of 2 cases: job runs 10× as many instructions in only; "
        "it also goes from 16 to 17 traces in bad."
    )


def test_a_change_in_traces_comes_with_its_instructions():
    before, after = ({Metric.TRACES: Cell.of([traces])} | counted(100 * traces) for traces in (1, 4))
    assert comparison({"job": before}, {"job": after}).headline == (
        "Worse: job goes from 1 to 4 traces and runs 4.0× as many instructions."
    )


@pytest.mark.parametrize(("millions", "verdict"), [(1008, "unchanged"), (1012, "regression")])
def test_no_threshold_is_below_the_noise_of_instructions(millions, verdict):
    sides = comparison({"job": counted(1000)}, {"job": counted(millions)}).sides
    assert [change.verdict for change in compare(*sides, Policy(threshold=0))] == [verdict]


@pytest.mark.parametrize(
    ("compiles", "millions", "threshold", "verdict"),
    [
        (4, 1026, 0.01, "inconclusive"),
        (4, 1000, 0.01, "inconclusive"),
        (4, 975, 0.01, "inconclusive"),
        (4, 1040, 0.01, "regression"),
        (4, 1026, 0.05, "unchanged"),
        (0, 1026, 0.01, "regression"),
    ],
)
def test_a_change_within_the_noise_of_xla_decides_nothing(compiles, millions, threshold, verdict):
    xla = {Metric.XLA_COMPILES: Cell.of([compiles])}
    found = comparison({"job": xla | counted(1000)}, {"job": xla | counted(millions)}, threshold=threshold)
    assert found.cases[0].verdict == verdict
    assert ("with XLA's compiler, instructions vary" in found.headline) == (verdict == "inconclusive")


@pytest.mark.parametrize(("build", "verdict"), [("a", "regression"), ("b", "not compared")])
def test_instructions_carry_over_to_another_machine_only_with_the_same_python(build, verdict):
    runtimes = {"python_build": "a"}, {"python_build": build, "run": "two"}
    before, after = comparison({"job": counted(1)}, {"job": counted(2)}, runtimes).sides
    after["job", 1, "small"].machine = "another"
    assert [change.verdict for change in compare(before, after, Policy())] == [verdict]


def waiting(cpu_factor, waits):
    samples = [cpu + wait for cpu, wait in zip(times(cpu_factor), waits, strict=True)]
    return {Metric.COLD: replace(Cell.of(samples), waits=tuple(waits))}


@pytest.mark.parametrize(
    ("cpu_factor", "waits", "sentence"),
    [
        (1.3, [0, 1, 0, 1, 0, 1], "Worse: job uses 30% more CPU time."),
        (1.06, [0, 1, 0, 1, 0, 1], "No regression was shown"),  # That is only 4% of the whole time.
        (1.3, [0] * 6, "No regression was shown"),  # It waits less, and may be no slower.
    ],
)
def test_noisy_waiting_does_not_hide_more_cpu_time(cpu_factor, waits, sentence):
    found = comparison({"job": waiting(1, [1, 0, 1, 0, 1, 0])}, {"job": waiting(cpu_factor, waits)})
    assert found.headline.startswith(sentence)


@pytest.mark.parametrize(
    ("fact", "run", "verdict"),
    [
        ("cpu_model", "two", "not compared"),
        ("onednn", "two", "not compared"),
        ("onednn", "one", "regression"),
    ],
)
def test_times_from_machines_that_share_only_a_name_are_not_compared(fact, run, verdict):
    found = comparison({"job": cold(1)}, {"job": cold(3)}, ({fact: "a"}, {fact: "b", "run": run}))
    assert [change.verdict for change in found.changes] == [verdict]


def test_what_decides_nothing_is_still_shown(run_compare):
    _, out = run_compare(MORE_CALLS | {("eager", "cold_s"): times(3)}, "--all")
    assert [line.split()[0] for line in out.splitlines() if line.startswith("(")] == [
        "(more)",
        "(slower)",
        "(same)",
    ]


def test_the_samples_that_an_open_verdict_asks_for_do_settle_it():
    def judged(samples):
        after = [1.01 * (1.04, 1 / 1.04)[n % 2] for n in range(samples)]
        return judge_samples(
            Metric.COLD, Cell.of([1] * samples), Cell.of(after), Criteria(0.05, 3), same_run=True
        )

    first = judged(6)
    assert (first.verdict, judged(first.samples_needed).verdict) == ("inconclusive", "unchanged")


@pytest.mark.parametrize(
    ("truth", "wrong", "rate"),
    [(1.05, "regression", FALSE_ALARM_RATE), (1.0501, "unchanged", (1 - CONFIDENCE) / 2)],
)
def test_stopping_at_the_first_verdict_keeps_the_error_rates_at_the_threshold_itself(truth, wrong, rate):
    rng, trials, errors = random.Random(0), 400, 0
    for _ in range(trials):
        after = [truth * rng.lognormvariate(0, 0.02) for _ in range(25)]
        cells = ((Cell.of([1] * n), Cell.of(after[:n])) for n in (3, 6, 12, 24))
        verdicts = (
            judge_samples(Metric.COLD, *pair, Criteria(0.05, 1), same_run=True).verdict for pair in cells
        )
        errors += next((verdict for verdict in verdicts if verdict != "inconclusive"), None) == wrong
    assert errors <= 1.5 * rate * trials


@pytest.mark.parametrize(
    ("before", "after", "verdict"), [(400, 425, "regression"), (400, 415, "unchanged"), (1, 9, "unchanged")]
)
def test_memory_must_pass_both_the_threshold_and_its_floor(before, after, verdict):
    cells = (Cell.of([megabytes * 1e6 + n for n in range(3)]) for megabytes in (before, after))
    assert judge_samples(Metric.MEMORY, *cells, Criteria(0.05, 3), same_run=True).verdict == verdict


def test_a_variant_that_names_no_role_is_no_baseline(tmp_path):
    variants = "".join(
        f"@case.variant({role})\ndef {name}(inputs): ...\n"
        for name, role in (("shipped", ""), ("plain", "'baseline'"), ("idea", "'fix'"))
    )
    (tmp_path / "mine.py").write_text(f"case = Case(default_size=1, inputs=range)\n{variants}")
    assert select_cases([tmp_path / "mine.py"])[0].baselines == {"plain"}


def test_a_speed_up_and_its_interval_come_from_the_pairs():
    cells = {("python_float", "cold_s"): Cell.of(times(4)), ("tensor", "cold_s"): Cell.of(DRIFTING[:5])}
    result, case = CaseResult("", 1, "", {"timing": "paired"}, cells=cells), find_case("python_scalars")
    low, estimate, high = result.speed_up_interval(case, "tensor")
    assert 3.9 < low < estimate < high < 4.1
    assert math.isclose(result.speed_up(case, "tensor"), estimate)


@pytest.mark.parametrize(
    "option", ["--threshold=-1", "--threshold=nan", "--threshold=x", "--fail-on=speed", "--fail-on="]
)
def test_a_bad_option_is_named(cli, capsys, option):
    with pytest.raises(SystemExit, match="2"):
        cli("compare", "2.15", "2.22", option)
    assert f"argument {option.partition('=')[0]}: " in capsys.readouterr().err
