"""Patches asv so that plain `asv` behaves as the make targets do. asv loads it through asv.conf.json."""

import json
import os
import sys
from collections.abc import Iterator
from typing import Any

from asv import runner
from asv.commands import asv_profiling, run
from asv.commands.publish import Publish
from asv.console import log
from asv.machine import Machine
from asv.plugins.uv import Uv
from asv.util import UserError

from tf_retracing.bench.asv.adapter import SELECTION_VARIABLE
from tf_retracing.bench.asv.files import runtime_in
from tf_retracing.bench.measure.instructions import why_not_countable
from tools.asv_driver.machine import machine_details, register_machine
from tools.pythons import find_python


def setup() -> None:
    """Apply every patch. asv calls this when it loads the plugin."""
    _find_pythons()
    _name_the_machine()
    _fork_where_it_is_safe()
    _announce_the_selection()
    _name_the_series()


def _find_pythons() -> None:
    """Find each environment's Python before uv does.

    uv stops at an inactive pyenv shim, and asv reports a missing Python with a traceback.
    """
    create = Uv._setup

    def create_with_its_python(environment: Uv) -> None:
        python = find_python(environment.python)
        if python is None:
            raise UserError(
                f"{environment.name} needs Python {environment.python}, which is not installed and could not "
                "be downloaded. Install it, or measure in this environment with: asv run --python=same"
            )
        os.environ["PATH"] = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
        create(environment)

    Uv._setup = create_with_its_python


def _name_the_machine() -> None:
    """Name the machine as `make` does.

    By default asv uses the host name, which would file its results apart from those of `make`.
    """
    Machine.hardcoded_machine_name = register_machine()
    Machine.generate_machine_file = staticmethod(lambda use_defaults=False: machine_details())


def _fork_where_it_is_safe() -> None:
    """Fork on Linux, to import TensorFlow only once. On macOS, system libraries don't survive a fork."""
    spawner = runner.get_spawner

    def spawner_for_this_system(environment: Any, folder: str, launch_method: str | None) -> Any:
        is_unchosen = launch_method in (None, "auto")
        return spawner(
            environment, folder, "forkserver" if is_unchosen and sys.platform == "linux" else launch_method
        )

    runner.get_spawner = spawner_for_this_system


def _announce_the_selection() -> None:
    """Tell the benchmarks which of them will run, so that they measure those together and no others."""

    def run_announced(benchmarks: Any, *arguments: Any, **options: Any) -> Any:
        selection = {name: benchmarks.benchmark_selection.get(name) for name in benchmarks}
        os.environ[SELECTION_VARIABLE] = json.dumps(selection)
        if any(name.endswith("instructions") for name in selection) and (reason := why_not_countable()):
            log.warning(f"Instructions are skipped. {reason}")
        return runner.run_benchmarks(benchmarks, *arguments, **options)

    run.run_benchmarks = asv_profiling.run_benchmarks = run_announced


def _name_the_series() -> None:
    """Label each result with its TensorFlow version when publishing, since asv draws a series for each label.

    Without this, a plain `make`'s results would have no label, and each nightly build would have its own.
    """
    stored = Publish.iter_results

    def relabelled(*arguments: Any) -> Iterator[Any]:
        for results in stored(*arguments):
            runtime = runtime_in(results._stats)
            version = results.env_vars.get("TF") or runtime.get("tensorflow", "unknown")
            results.env_vars["TF"] = "nightly" if "dev" in version else version
            if os.sep in results.params["python"]:
                results.params["python"] = runtime.get("python", "unknown.").rpartition(".")[0]
            yield results

    Publish.iter_results = staticmethod(relabelled)
