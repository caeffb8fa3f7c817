import json

import pytest

from tf_retracing.catalog import find_case
from tf_retracing.suite.gate_check import GATE_RESULTS, check_gate


@pytest.mark.slow
def test_an_injected_trace_is_caught_and_one_sample_raises_no_other_alarm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_gate(find_case("stale_capture"), trials=1, rounds=1)
    assert json.loads(GATE_RESULTS.read_text())["alarms"] == {"unchanged": 0, "extra_trace": 1, "slowdown": 0}
