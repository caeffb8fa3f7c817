"""Every case's bad variants are diagnosed, and its best fix comes out clean."""

import pytest

import tf_retracing
from tf_retracing.catalog import all_cases

SIZE = 6  # The rule needs five repeats.
VARIANTS = [(case, variant) for case in all_cases().values() for variant in case.variants]
BAD = [pytest.param(c, v.name, id=f"{c.name}-{v.name}") for c, v in VARIANTS if v.role == "bad"]
BEST = [pytest.param(c, v.name, id=f"{c.name}-{v.name}") for c, v in VARIANTS if v.best]


def record_variant(info, name):
    case = info.load()
    variant = case.variants[name]
    if variant.skip:
        pytest.skip(variant.skip)
    one_pass = variant.prepare(case.inputs(SIZE))
    with tf_retracing.record() as report:
        one_pass()
    return report


@pytest.mark.parametrize(("info", "name"), BAD)
def test_bad_variant_is_diagnosed(info, name):
    if sum(info.load().variants[name].expected_counts(SIZE)) <= 2:
        pytest.skip("its fault is not retracing")
    finding = record_variant(info, name).findings[0]
    assert finding.cause != "unknown"
    assert finding.file.endswith(info.path.name)
    assert finding.case in all_cases()
    if name == info.first_bad.name:
        assert finding.case == info.name


@pytest.mark.parametrize(("info", "name"), BEST)
def test_best_fix_is_clean(info, name):
    assert record_variant(info, name).findings == []
