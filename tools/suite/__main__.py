"""Runs the command that a make target names: python -m tools.suite COMMAND"""

import argparse
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from tf_retracing.bench.asv.files import DEFAULT_FOLDER, load_results
from tf_retracing.bench.catalog import select_cases
from tf_retracing.bench.commits import git
from tf_retracing.bench.measure.instructions import why_not_countable
from tf_retracing.bench.text import case_text, describe
from tf_retracing.cli import exit_status
from tf_retracing.errors import UsageError
from tf_retracing.versions import minor_version
from tools.arguments import positive_integer
from tools.asv_driver.commands import CommitOnVersion, working_tree
from tools.environments import NIGHTLY, Version, find_version, known_versions
from tools.suite import locks
from tools.suite.bench import run_plan
from tools.suite.contract import run_contract
from tools.suite.history import append_results
from tools.suite.plan import SWEEPS, WORKLOADS, MeasuringPlan
from tools.suite.reference import PARTS, record_reference


def quick(args: argparse.Namespace) -> int:
    """Take one sample of the working tree in this environment, and print it."""
    cases = select_cases(args.cases)
    problems = run_plan(
        MeasuringPlan([working_tree()], cases, 1, "none", DEFAULT_FOLDER, python_calls="none")
    )
    results = load_results(DEFAULT_FOLDER)
    latest = {result.key: result for result in results}
    for case in cases:
        result = latest.get((case.name, case.default_size, "small"))
        if result and result.fingerprint == case.fingerprint:
            print(f"\n{case_text(case, result)}")
    if results:
        print(f"\nQuick profile, one sample each: {describe(results[-1].runtime)}")
    return _report(problems)


def bench(args: argparse.Namespace) -> int:
    """Measure commits on TensorFlow versions, in asv's own environments."""
    cases = select_cases(args.cases)
    is_edited = _uncommitted()
    versions, problems = _versions(args.tf)
    if is_edited:
        print("Note: this measures commits, and leaves out your uncommitted changes.", file=sys.stderr)
    commits = dict.fromkeys(git("rev-parse", "--verify", f"{name}^{{commit}}") for name in args.commits)
    targets = [CommitOnVersion(commit, version) for version in versions for commit in commits]
    counts_instructions = args.instructions == "yes"
    if counts_instructions and (reason := why_not_countable()):
        print(f"Note: this goes on without instructions. {reason}", file=sys.stderr)
        counts_instructions = False
    is_whole_suite = not args.cases and args.sweep != "only" and args.workload != "real"
    plan = MeasuringPlan(
        targets,
        cases,
        args.rounds,
        args.sweep,
        args.results,
        overhead=is_whole_suite and args.timed == "all",
        timed=args.timed,
        python_calls=args.calls,
        instructions=counts_instructions,
        workloads=WORKLOADS[args.workload],
    )
    return _report(problems + run_plan(plan))


def reference(args: argparse.Namespace) -> int:
    """Replace the reference results of some cases."""
    commit = _clean_head()
    versions, problems = _versions(args.tf)
    versions.sort(key=lambda version: minor_version(version.tensorflow))
    cases = select_cases(args.cases)
    return _report(problems or record_reference(commit, versions, cases, args.parts, args.rounds))


def contract(args: argparse.Namespace) -> int:
    """Run the tests of the cases, the recorder and explain on each version."""
    versions, problems = _versions(args.tf)
    for version in versions:
        print(f"TensorFlow {version.tensorflow}", file=sys.stderr)
        try:
            run_contract(version)
        except UsageError as error:
            problems.append(str(error))
        except subprocess.CalledProcessError as error:
            problems.append(f"{Path(error.cmd[0]).name} failed on TensorFlow {version.tensorflow}.")
    return _report(problems)


def lock(args: argparse.Namespace) -> int:
    """Write the lock file of each release named, then that of the development tools."""
    for name in args.tf:
        print(f"Wrote {locks.lock_release(name).lock}")
    locks.lock_development()
    return 0


def check_releases(args: argparse.Namespace) -> int:
    """Print a GitHub Actions notice if the newest release has no lock file."""
    release = locks.unlocked_release()
    notice = f"::notice::TensorFlow {release} has no lock file. Add it with: make lock TF={release}"
    print(notice if release else "The newest TensorFlow release has a lock file.")
    return 0


def push_results(args: argparse.Namespace) -> int:
    """Append results to the results branch of a remote."""
    append_results(args.results, args.remote, args.branch)
    return 0


def _versions(names: list[str]) -> tuple[list[Version], list[str]]:
    """Return the versions that `TF=` names, and a message if the nightly build couldn't be locked."""
    versions = known_versions() if "all" in names else []
    versions += [find_version(name) for name in names if name not in ("all", NIGHTLY)]
    problems = []
    if NIGHTLY in names:
        try:
            versions.append(locks.lock_nightly())
        except UsageError as error:
            problems.append(str(error))
    return list(dict.fromkeys(versions)), problems


def _uncommitted() -> bool:
    if not Path(".git").exists():
        raise UsageError("This measures commits, so it needs a git clone. In a download, run plain `make`.")
    return bool(git("status", "--porcelain", "--", "cases", "src", "benchmarks"))


def _clean_head() -> str:
    if _uncommitted():
        raise UsageError("This measures a commit. Commit your changes to the code first.")
    return git("rev-parse", "HEAD")


def _report(problems: list[str]) -> int:
    for problem in problems:
        print(f"tf-retracing: {problem}", file=sys.stderr)
    return 1 if problems else 0


def main() -> int:
    """Parse the command line, run the command, and return the exit status."""
    parser = argparse.ArgumentParser(prog="python -m tools.suite")
    subparsers = parser.add_subparsers(required=True)

    def command(function: Callable[[argparse.Namespace], int], *lists: str) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(function.__name__.replace("_", "-"), help=function.__doc__)
        subparser.set_defaults(run=function)
        for name in lists:
            subparser.add_argument(f"--{name}", nargs="*", default=[])
        return subparser

    command(quick, "cases")
    options = command(reference, "tf", "cases")
    options.add_argument("--parts", nargs="*", choices=PARTS, required=True)
    options.add_argument("--rounds", type=positive_integer, required=True)
    command(contract, "tf")
    command(lock, "tf")
    command(check_releases)
    options = command(bench, "tf", "cases", "commits")
    options.add_argument("--rounds", type=positive_integer, required=True)
    options.add_argument("--workload", choices=WORKLOADS, required=True)
    options.add_argument("--timed", choices=("all", "leading", "none"), default="all")
    options.add_argument("--instructions", choices=("yes", "no"), required=True)
    options.add_argument("--calls", choices=("all", "timed"), default="all")
    options.add_argument("--sweep", choices=SWEEPS, required=True)
    options.add_argument("--results", type=Path, required=True)
    options = command(push_results)
    options.add_argument("--results", type=Path, required=True)
    options.add_argument("--remote", required=True)
    options.add_argument("--branch", default="results")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A cancelled CI job cleans up like Ctrl-C.
    return exit_status(lambda: args.run(args))


if __name__ == "__main__":
    sys.exit(main())
