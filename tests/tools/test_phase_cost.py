"""The benchmark of what measuring phases costs."""

import json
from functools import partial

import pytest

from tf_retracing.bench.catalog import all_cases, find_case
from tf_retracing.bench.measure.passes import Subject
from tools.paths import PHASE_COST
from tools.studies.phase_cost import share_of_hooks
from tools.workers import in_new_process

pytestmark = pytest.mark.usefixtures("in_root")


@pytest.mark.parametrize(("variant", "meets_a_hook"), [("tensor", True), ("eager", False)])
def test_the_hooks_are_timed_where_a_graph_is_built_and_nowhere_else(variant, meets_a_hook):
    subject = Subject(find_case("python_scalars"), variant, 2)
    assert (in_new_process(partial(share_of_hooks, subject)) != 0) == meets_a_hook


def test_the_stored_figures_name_only_variants_that_exist():
    variants = {f"{case.name}.{variant.name}" for case in all_cases().values() for variant in case.variants}
    assert set() < set(json.loads(PHASE_COST.read_bytes())["shares"]) <= variants
