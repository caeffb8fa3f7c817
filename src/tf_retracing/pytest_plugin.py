"""The `trace_budget` fixture and marker. Every pytest run loads this, so it must not import TensorFlow."""

from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from typing import Any

import pytest

import tf_retracing
from tf_retracing.explain.budget import budgets_made, warn
from tf_retracing.recording import Site


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "trace_budget(traces=None, *, retraces=None): fail the test if its body traces more than this. "
        "With no limit, first traces are allowed and retraces are not.",
    )


@pytest.fixture
def trace_budget(
    request: pytest.FixtureRequest,
) -> Iterator[Callable[..., AbstractContextManager[tf_retracing.Report]]]:
    """Limit the tracing in a block: `with trace_budget(retraces=0): ...`."""
    made = budgets_made()
    yield tf_retracing.trace_budget
    if budgets_made() == made:
        file, line, _ = request.node.location
        message = "This test asks for trace_budget and never calls it, so no budget was checked."
        warn(message, Site(file, (line or 0) + 1))


# An old-style wrapper, since the new style would stop pytest from starting wherever pluggy is old.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    __tracebackhide__ = True
    marker = item.get_closest_marker("trace_budget")
    if marker is None:
        yield
        return
    outcome = None
    try:
        with tf_retracing.trace_budget(*marker.args, **marker.kwargs):
            outcome = yield
    except Exception as error:
        if outcome is None:  # The budget couldn't start.
            outcome = yield
        if outcome.excinfo is None:  # A test's own failure or skip comes first.
            outcome.force_exception(error)
