"""The `trace_budget` fixture and marker.

Every pytest run loads this module, so it must not import TensorFlow. The hooks are old-style wrappers that
leave a test's outcome alone, because old versions of pluggy allow nothing else.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from typing import Any

import pytest

import tf_retracing
from tf_retracing.explain.budget import budgets_made, checked_limits, enforced, warn
from tf_retracing.recording import Site

BudgetFactory = Callable[..., AbstractContextManager[tf_retracing.Report]]
# For each test that holds the fixture, how its body and its subtests ended.
_outcomes: dict[object, set[str]] = {}


def pytest_configure(config: pytest.Config) -> None:
    """Register the marker."""
    config.addinivalue_line(
        "markers",
        "trace_budget(traces=None, *, retraces=None): fail the test if its body traces more than this. "
        "With no limit, first traces are allowed and retraces are not.",
    )


@pytest.fixture
def trace_budget(request: pytest.FixtureRequest) -> Iterator[BudgetFactory]:
    """Limit the tracing in a block: `with trace_budget(retraces=0): ...`."""
    test, made = request.node, budgets_made()
    _outcomes[test] = set()
    yield tf_retracing.trace_budget
    # A test that didn't pass may have stopped before it reached its budget.
    has_passed = _outcomes.pop(test) == {"passed"}
    if has_passed and budgets_made() == made and not test.get_closest_marker("trace_budget"):
        warn("This test asks for trace_budget and never calls it, so no budget was checked.", _site(test))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: Any) -> Generator[None, Any, None]:
    """Note the outcome of a test that holds the fixture."""
    outcome = yield
    if item in _outcomes and call.when == "call" and outcome.excinfo is None:
        _outcomes[item].add(outcome.get_result().outcome)


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_call(item: Any) -> Generator[None, Any, None]:
    """Run the body of a marked test under its budget."""
    marker = item.get_closest_marker("trace_budget")
    if marker is None:
        yield
        return
    budget = functools.partial(enforced, *checked_limits(*marker.args, **marker.kwargs), _site(item))
    owner, name = _body_of(item)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, _within(budget, getattr(owner, name)))
        yield


def _body_of(item: Any) -> tuple[object, str]:
    """Return the object and the name of the attribute through which pytest will call the test's body."""
    unittest, test_class = sys.modules.get("unittest"), getattr(item, "cls", None)
    if not (unittest and test_class and issubclass(test_class, unittest.TestCase)):
        return item, "runtest"
    # For a TestCase, runtest also calls setUp and judges expectedFailure, so the method is wrapped instead.
    # pytest takes an async method from the TestCase instance, and any other from `item.obj`.
    return (item.instance, item.name) if inspect.iscoroutinefunction(item.obj) else (item, "obj")


def _within(budget: BudgetFactory, body: Callable[..., Any]) -> Callable[..., Any]:
    def run(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        with budget():
            return body(*args, **kwargs)

    async def run_async(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        with budget():
            return await body(*args, **kwargs)

    return functools.wraps(body)(run_async if inspect.iscoroutinefunction(body) else run)


def _site(test: Any) -> Site:
    file, line, _ = test.location
    return Site(file, (line or 0) + 1)
