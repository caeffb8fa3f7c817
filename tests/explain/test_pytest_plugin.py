"""The trace_budget fixture and marker."""

import os
import re
import subprocess
import sys

import pytest
import tensorflow as tf  # pytester unloads what a run imports, and TensorFlow can't be imported twice.

pytest_plugins = ["pytester"]

# Each test's name ends in the outcome that it should have.
MARKED = """
    import unittest
    import pytest
    import tensorflow as tf

    pytestmark = pytest.mark.trace_budget

    def call(times):
        f = tf.function(lambda step: tf.zeros([]), autograph=False)
        for step in range(times):
            f(step)

    def test_function_failed(): call(2)
    def test_function_skipped(): call(2), pytest.skip()
    @pytest.mark.xfail(strict=True, raises=AssertionError)
    def test_function_xfail(): call(2)

    class Bodies:
        def setUp(self): super().setUp(), call(2), self.addCleanup(call, 2)
        def tearDown(self): super().tearDown(), call(2)
        def test_body_passed(self): call(1)
        def test_body_failed(self): call(2)
        @staticmethod
        def test_static_passed(): call(1)
        def test_body_skipped(self): call(2), self.skipTest("")
        @unittest.skip("")
        def test_unrun_skipped(self): pass
        @unittest.expectedFailure
        def test_expected_xfail(self): call(2)
        @unittest.expectedFailure
        def test_unexpected_failed(self): call(1)
        @unittest.expectedFailure
        @pytest.mark.trace_budget(-1)
        def test_bad_limit_failed(self): call(2)

    class TestUnittest(Bodies, unittest.TestCase): pass
    class TestTensorFlow(Bodies, tf.test.TestCase): test_session = None

    class TestAsync(Bodies, unittest.IsolatedAsyncioTestCase):
        async def asyncSetUp(self): call(2)
        async def test_body_passed(self): call(1)
        async def test_body_failed(self): call(2)
        @unittest.expectedFailure
        async def test_expected_xfail(self): call(2)
"""


def check_marked(output):
    outcomes = re.findall(r"^\S+::\w+_([a-z]+) ([A-Z]+)", output, re.MULTILINE)
    assert len(outcomes) == 27
    assert [actual.lower() for _, actual in outcomes] == [expected for expected, _ in outcomes]
    assert len(re.findall(r"^E .*1 retrace, 0 allowed", output, re.MULTILINE)) == 4


def test_the_marker_covers_the_body_alone_of_any_kind_of_test(pytester):
    pytester.makepyfile(MARKED)
    output = pytester.runpytest_inprocess("-v").stdout.str()
    tf.debugging.enable_traceback_filtering()  # tf.test.TestCase turns it off for good.
    check_marked(output)


@pytest.mark.slow
def test_the_marker_on_an_old_pytest_and_pluggy(pytester, tmp_path):
    install = ["uv", "pip", "install", "-q", f"--python={sys.executable}", f"--target={tmp_path}"]
    subprocess.run([*install, "pytest==7.0.1", "pluggy==1.0.0"], check=True)
    pytester.makepyfile(MARKED)
    output = subprocess.run(
        [sys.executable, "-m", "pytest", "-v", "--assert=plain", "-p", "tf_retracing.pytest_plugin"],
        env={
            **os.environ,
            "PYTHONPATH": str(tmp_path),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_ADDOPTS": "",
        },
        capture_output=True,
        text=True,
    ).stdout
    assert "pluggy-1.0.0" in output
    check_marked(output)


def test_a_test_that_stops_short_of_its_budget_gets_no_warning(pytester):
    pytester.makepyfile(
        """
        import unittest
        import pytest

        @pytest.fixture
        def broken(): raise KeyError

        def test_skips(trace_budget): pytest.skip()
        def test_fails(trace_budget): assert False
        def test_errs(trace_budget, broken): pass
        @pytest.mark.xfail
        def test_xfails(trace_budget): assert False
        @pytest.mark.trace_budget
        def test_has_the_marker(trace_budget): pass

        @pytest.mark.usefixtures("trace_budget")
        class TestCase(unittest.TestCase):
            def test_skips(self): self.skipTest("")
            def test_fails(self): self.fail()
        """
    )
    result = pytester.runpytest_inprocess()
    result.assert_outcomes(passed=1, skipped=2, failed=2, errors=1, xfailed=1)
    result.stdout.no_fnmatch_line("*never calls it*")


def test_an_unused_budget_is_loud_in_pytest_even_where_warnings_are_errors(pytester):
    pytester.makepyfile("def test_a(trace_budget): pass\ndef test_b(trace_budget): trace_budget(0)")
    result = pytester.runpytest_inprocess("-W", "error::UserWarning")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["*never calls it*", "*never entered*"])


def test_fixture_and_marker(pytester):
    pytester.makepyfile(
        """
        import pytest
        import tensorflow as tf

        def call(times):
            f = tf.function(lambda step: tf.zeros([]), autograph=False)
            for step in range(times):
                f(step)

        @pytest.mark.trace_budget
        def test_marker_passes():
            call(1)

        @pytest.mark.trace_budget(retraces=1)
        def test_marker_fails():
            call(3)

        @pytest.mark.trace_budget(0)
        def test_own_failure():
            call(1)
            raise KeyError("its own")

        @pytest.mark.trace_budget(-1)
        def test_bad_marker():
            pass

        def test_fixture_fails(trace_budget):
            with trace_budget():
                call(2)
        """
    )
    result = pytester.runpytest_inprocess("--strict-markers")
    result.assert_outcomes(passed=1, failed=4)
    result.stdout.fnmatch_lines(
        [
            "*2 retraces, 1 allowed*",
            "*step: 0 → 1 → 2",
            "*its own*",
            "*whole number*",
            "*1 retrace, 0 allowed*",
        ]
    )


def test_pytest_does_not_import_tensorflow(tmp_path):
    test = "import sys\ndef test(trace_budget):\n    assert 'tensorflow' not in sys.modules\n"
    (tmp_path / "test_light.py").write_text(test)
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, check=True)
