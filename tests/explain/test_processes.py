"""Every process of a program is recorded, however it ends."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from tf_retracing.recording.loading import load_saved

WORK = """
    import os, sys
    def work(_=None):
        import tensorflow as tf
        f = tf.function(lambda step: tf.zeros([]), autograph=False)
        for step in range(6):
            f(step)
"""
TWO_WORKERS = """
    if __name__ == "__main__":
        import multiprocessing
        workers = [multiprocessing.get_context("{}").Process(target=work) for _ in range(2)]
        [worker.start() for worker in workers]
        [worker.join() for worker in workers]
"""
STARTERS = {
    **{method: TWO_WORKERS.format(method) for method in ("spawn", "fork", "forkserver")},
    "fork after import": "import tensorflow\n" + TWO_WORKERS.format("fork").replace("\n    ", "\n"),
    "subprocess with its own environment": """
        if sys.argv[1:]:
            work()
        else:
            import subprocess
            children = [subprocess.Popen([sys.executable, __file__, "child"], env={}) for _ in range(2)]
            [child.wait() for child in children]
    """,
}
WAITS = """
    import signal, subprocess, sys, time
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], start_new_session=True)
    print(child.pid, flush=True)
    time.sleep(60)
"""
COUNTS_SIGNALS = """
    import signal, sys, time
    received = []
    signal.signal(int(sys.argv[1]), lambda *_: received.append(1))
    print("ready", flush=True)
    while not received:
        time.sleep(0.01)
    time.sleep(0.3)
    sys.exit(40 + len(received))
"""


@pytest.fixture
def start(tmp_path):
    """Return a function that starts `explain` in its own process group and waits for the first line."""
    started = []

    def start(*arguments):
        process = subprocess.Popen(
            [sys.executable, "-m", "tf_retracing", "explain", "--json", "report.json", *arguments],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        return process, process.stdout.readline()

    yield start
    for process in started:
        with process:
            process.kill()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
@pytest.mark.parametrize("starter", STARTERS)
def test_the_same_fault_in_two_workers_is_one_finding(write, explain, starter):
    write(WORK, STARTERS[starter])
    result = explain("--fail-on-findings", "program.py")
    [finding] = result.report["findings"]
    assert (result.returncode, finding["processes"], finding["traces"], finding["line"]) == (1, 2, 12, 7)
    assert (finding["warnings"], result.report["notes"]) == (4, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "status", "note"),
    [("os.kill(os.getpid(), 9)", 137, "SIGKILL"), ("os._exit(5)", 5, "status 5")],
)
def test_there_is_a_report_after_a_sudden_end(write, explain, ending, status, note):
    write(WORK, f"work()\n{ending}")
    result = explain("program.py")
    assert (result.returncode, result.report["findings"][0]["traces"]) == (status, 6)
    assert note in result.report["notes"][0]
    assert "The run was incomplete" in result.stderr


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_the_program_gets_each_signal_once_and_its_status_comes_through(write, start, send, number):
    write(COUNTS_SIGNALS)
    process, _ = start("program.py", str(int(number)))
    send(process.pid, number)
    assert process.wait(30) == 41


def test_sigterm_leaves_a_report_and_no_process(write, start, tmp_path):
    write(WAITS)
    process, grandchild = start("program.py")
    process.terminate()
    assert process.wait(30) == 143
    assert has_ended(int(grandchild))
    assert "SIGTERM" in json.loads((tmp_path / "report.json").read_text())["notes"][0]


def test_killing_explain_stops_the_program(write, start):
    write(WAITS)
    process, _ = start("--save", "recording", "program.py")
    process.kill()
    assert process.communicate(timeout=30)[0] == b""  # The pipe closes when its last writer has gone.


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems don't tell a process's share")
@pytest.mark.parametrize(("own_megabytes", "total"), [(0, 300), (50, 600)])
def test_pages_that_workers_share_count_once(write, explain, tmp_path, own_megabytes, total):
    write(
        f"""
        import multiprocessing, pathlib, time
        def work():
            own = b"y" * {own_megabytes}_000_000
            ready.wait()
            time.sleep(60)
        def samples():
            return pathlib.Path("recording/run.jsonl").read_text().count("memory")
        shared, forks = b"x" * 300_000_000, multiprocessing.get_context("fork")
        ready = forks.Barrier(7)
        for _ in range(6):
            forks.Process(target=work, daemon=True).start()
        ready.wait()
        enough = samples() + 6
        while samples() < enough:
            time.sleep(0.1)
        """
    )
    explain("--save", "recording", "program.py")
    [run] = load_saved(tmp_path / "recording").runs
    assert total < max(size for _, size in run.memory) / 1e6 < total + 100


@pytest.mark.slow
def test_a_recording_can_be_read_while_the_program_runs(write, start, cli, tmp_path):
    write(WORK, "work()\n", WAITS)
    start("--save", "recording", "program.py")
    status, out, _ = cli("report", tmp_path / "recording")
    assert status == 0
    assert "[python-value]" in out
    assert "still running" in out


@pytest.mark.slow
def test_a_recording_grows_with_traces_and_not_with_calls(write, explain, tmp_path):
    write("import sys, tensorflow as tf\nf = tf.function(lambda: 1)\nfor _ in range(int(sys.argv[1])): f()")
    sizes = []
    for calls in ("10", "20000"):
        assert explain("--save", calls, "program.py", calls).report["traces"] == 1
        sizes.append(sum(path.stat().st_size for path in (tmp_path / calls).glob("process-*")))
    assert abs(sizes[1] - sizes[0]) < 100
