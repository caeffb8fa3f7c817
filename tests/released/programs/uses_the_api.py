"""A program written against the documented API of the first release."""

import tensorflow as tf

from tf_retracing import (
    Finding,
    Report,
    TraceBudgetExceeded,
    UnsupportedTensorFlowError,
    record,
    trace_budget,
)

scale = tf.function(lambda x, factor: x * factor)
with record() as report:
    for step in range(8):
        scale(tf.ones(3), 0.5**step)

assert isinstance(report, Report)
assert (report.traces, report.retraces, report.xla_compiles) == (8, 7, 0)
assert report.seconds > 0
[finding] = report.findings
assert isinstance(finding, Finding)
assert (finding.function, finding.cause, finding.argument) == ("<lambda>", "python-value", "factor")
assert f"{finding.cause} {finding.cause!s}" == "python-value python-value"
assert finding.cause in {"python-value"}
assert finding.file.endswith("uses_the_api.py")
assert (finding.line, finding.source) == (17, "scale(tf.ones(3), 0.5**step)")
assert (finding.traces, finding.xla_compiles, finding.input_signature) == (8, 0, None)
assert finding.seconds > 0 and finding.reason and finding.changes and finding.fix
assert finding.case == "python_scalars"
assert type(report.to_dict()["findings"][0]["cause"]) is str
assert "[python-value]" in str(report)

with trace_budget(traces=0) as warm:
    scale(tf.ones(3), 1.0)
assert warm.findings == []
with trace_budget(1, retraces=1):
    scale(tf.ones(3), 2.0)
try:
    trace_budget()(scale)(tf.ones(3), 3.0)
except TraceBudgetExceeded as error:
    assert isinstance(error, AssertionError)
    print("over budget")
assert issubclass(UnsupportedTensorFlowError, Exception)
