"""Every case's bad variants are diagnosed, and its recommended fix comes out clean."""

import pytest

import tf_retracing
from tf_retracing.bench.catalog import all_cases

pytestmark = pytest.mark.slow
SIZE = 5  # The rule needs five repeats.
# distributed_step splits the CPU, too late in this process. tests/cases/test_scripts.py diagnoses it.
VARIANTS = [(c, v) for c in all_cases().values() for v in c.variants if c.name != "distributed_step"]
BAD = [pytest.param(c, v.name, id=f"{c.name}-{v.name}") for c, v in VARIANTS if v.role == "bad"]
BEST = [pytest.param(c, v.name, id=f"{c.name}-{v.name}") for c, v in VARIANTS if v.best]


def record_variant(info, name, size=SIZE):
    case = info.load()
    variant = case.variants[name]
    if variant.skip:
        pytest.skip(variant.skip)
    one_pass = variant.prepare(case.inputs(size))
    with tf_retracing.record() as report:
        one_pass()
    return report


@pytest.mark.parametrize(("info", "name"), BAD)
def test_bad_variant_is_diagnosed(info, name):
    if sum(info.load().variants[name].expected_counts(SIZE)) < SIZE:
        pytest.skip("its fault is not retracing")
    finding = record_variant(info, name).findings[0]
    assert finding.cause != "unknown"
    assert finding.file.endswith(info.path.name)
    assert finding.case in all_cases()
    if name == info.first_bad.name:
        assert finding.case == info.name


@pytest.mark.parametrize(("info", "name"), BEST)
def test_recommended_fix_is_clean(info, name):
    # Where the fault is an error, the fix still traces for each model, and five brief ones are a finding.
    assert record_variant(info, name, SIZE - 1 if info.first_bad.raises else SIZE).findings == []
