"""Each page's before.py and after.py behave like the variants that they stand for."""

import ast
import json
import runpy
from functools import partial
from pathlib import Path

import pytest

from tf_retracing.bench.catalog import all_cases
from tf_retracing.bench.measure.passes import Subject, count_pass
from tf_retracing.recorder import watch_builds
from tools.site.running import run_script
from tools.workers import in_new_process

pytestmark = pytest.mark.usefixtures("in_root")
SCRIPTS = ("before", "after")


def script(name, stem):
    return Path(f"docs/cases/{name}/{stem}.py").resolve()


@pytest.mark.parametrize("stem", SCRIPTS)
@pytest.mark.parametrize("name", all_cases())
def test_a_script_is_short_and_needs_only_tensorflow(name, stem):
    source = script(name, stem).read_text(encoding="utf-8")
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = {getattr(node, "module", None) or node.names[0].name for node in imports}
    assert len(source.splitlines()) <= 40
    assert modules <= {"tensorflow", "numpy", "dataclasses", "typing", "tempfile", "functools"}


@pytest.mark.slow
@pytest.mark.parametrize("case", all_cases().values(), ids=lambda case: case.name)
def test_the_scripts_stand_for_the_bad_variant_and_the_recommended_fix(case):
    size = case.demo_size
    before, after = (json.loads(in_new_process(partial(run_script, script(case.name, s)))) for s in SCRIPTS)
    bad, fix = (
        in_new_process(partial(count_pass, Subject(case, variant.name, size)))
        for variant in (case.first_bad, case.recommended)
    )

    # A script's count includes its set-up, such as exporting a model, which is the same in both.
    assert before["traces"] - bad["traces"] == after["traces"] - fix["traces"] >= 0
    assert (before["xla_compiles"], after["xla_compiles"]) == (bad["xla_compiles"], fix["xla_compiles"])
    assert (after["error"], after["findings"], after["warnings"]) == ("", [], [])
    assert after["output"].strip()
    assert (before["output"] == after["output"]) == bad["correct"]
    assert bool(before["error"]) == bool(case.first_bad.raises)
    assert (case.first_bad.raises or "") in before["error"]
    if case.name == "slow_first_step":  # A large model is no fault, so it is no finding.
        assert before["findings"] == []
    elif bad["traces"] or not bad["correct"]:
        assert before["findings"][0]["cause"] != "unknown"
        assert before["findings"][0]["case"] == case.name


def own_traces(path):
    with watch_builds() as recording:
        runpy.run_path(str(path))
    return sum(build.function.name == "step" for build in recording.builds), recording.traces


@pytest.mark.slow
def test_of_the_distributed_fixs_traces_one_is_the_steps():
    own, total = in_new_process(partial(own_traces, script("distributed_step", "after")))
    assert own == 1 < total
