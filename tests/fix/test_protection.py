"""What a trial run writes never reaches the user's files, by either method."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tf_retracing.errors import UsageError
from tf_retracing.fix.protection import Folders, choice, mirror, protect
from tf_retracing.fix.protection.mirror import Mirror
from tf_retracing.fix.protection.overlay import Overlay
from tf_retracing.launch import Target

MISCHIEF = """
cat results.csv ../data.txt; echo new > results.csv; rm inbox/1; mkdir -p runs/7; echo 7 > runs/7/loss
echo x >> link; echo x > {outside}/checkpoint; echo x > {project}/results.csv; echo x > ../data.txt; true
"""
FIX = [sys.executable, "-m", "tf_retracing", "fix"]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "a, project: é"
    (folder / "inbox").mkdir(parents=True)
    (tmp_path / "outside").mkdir()
    for name in ("results.csv", "inbox/1", "../data.txt", "../outside/checkpoint"):
        (folder / name).write_text(f"{Path(name).stem}\n")
    (folder / "link").symlink_to(tmp_path / "outside/checkpoint")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def folders(project, tmp_path_factory):
    return Folders.of(Target("train.py", [], is_script=True), tmp_path_factory.mktemp("scratch"))


def usable(protection):
    if reason := choice._failure(protection):
        pytest.skip(reason)
    return protection


def run(protection, script):
    command, environment = protection.prepare(["sh", "-c", script], os.environ)
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("method", [Overlay, Mirror])
def test_every_run_starts_from_the_same_files_and_changes_none(method, folders, project, tmp_path):
    protection, before = usable(method(folders)), contents(tmp_path)
    for _ in range(2):
        done = run(protection, MISCHIEF.format(outside=tmp_path / "outside", project=f"'{project}'"))
        assert done.stdout == "results\ndata\n"
        written = protection.written()
        assert written[project / "runs/7/loss"].read_text() == "7\n"
        assert written[project / "inbox/1"] is None
    assert contents(tmp_path) == before


def test_an_overlay_keeps_a_write_outside_the_project_private(folders, tmp_path):
    path = tmp_path / "outside/checkpoint"
    assert run(usable(Overlay(folders)), f"echo new > {path}; cat {path}").stdout == "new\n"
    assert path.read_text() == "checkpoint\n"


def test_a_path_into_the_project_leads_into_its_copy(folders, project, monkeypatch):
    (project / "save.sh").write_text(
        f'echo new > "{project}/results.csv"; echo more >> "$OUT"; cat results.csv'
    )
    monkeypatch.setenv("OUT", str(project / "results.csv"))
    assert run(usable(Mirror(folders)), "sh save.sh").stdout == "new\nmore\n"
    assert (project / "results.csv").read_text() == "results\n"


def test_a_large_file_is_copied_only_once_the_program_is_seen_to_write_it(folders, project, monkeypatch):
    monkeypatch.setattr(mirror, "COPIED_BYTES", 100)
    for name in ("images.bin", "model.h5"):
        (project / name).write_bytes(bytes(1000))
    script, protection = "wc -c < images.bin; echo new >> model.h5", usable(Mirror(folders))
    refused = run(protection, script)
    assert (refused.stdout.strip(), refused.returncode != 0) == ("1000", True)

    protection = protection.remedy(refused.stderr)
    assert run(protection, script).returncode == 0
    assert protection.seen_as(project / "images.bin").is_symlink()
    assert (project / "model.h5").read_bytes() == bytes(1000)
    assert protection.remedy(refused.stderr) is None


def test_a_folder_of_very_many_files_is_linked_whole(folders, project, monkeypatch):
    monkeypatch.setattr(mirror, "MAX_ENTRIES", 0)
    protection = usable(Mirror(folders))
    assert run(protection, "cat inbox/1; rm -f inbox/1").stdout == "1\n"
    assert protection.seen_as(project / "inbox").is_symlink()
    assert (project / "inbox/1").exists()


def test_with_no_protection_it_refuses_and_names_the_flag(folders, monkeypatch):
    monkeypatch.setattr(choice, "_failure", lambda protection: f"no {type(protection).__name__}")
    with pytest.raises(UsageError, match=r"wasn't run: .*no Mirror\. Pass --in-place"):
        protect(folders)


def test_in_place_writes_the_real_files(project):
    (project / "train.py").write_text("open('results.csv', 'w').write('new')")
    for flags, expected in (([], "results\n"), (["--in-place"], "new")):
        subprocess.run([*FIX, *flags, "train.py"], capture_output=True)
        assert (project / "results.csv").read_text() == expected


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_running_and_no_file_changed(project, tmp_path, number):
    (project / "train.py").write_text("import os; os.system('echo new > results.csv; touch more; sleep 100')")
    before = contents(tmp_path)
    with subprocess.Popen([*FIX, "--apply", "train.py"]) as process:
        started = []
        while process.poll() is None and "sleep" not in names(started):
            time.sleep(0.05)
            started = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
    assert process.returncode == (-number if number == signal.SIGKILL else 130)
    _, left = psutil.wait_procs(started, timeout=5)
    assert [each for each in left if each.status() != psutil.STATUS_ZOMBIE] == []
    assert contents(tmp_path) == before


def names(processes):
    pids = {each.pid for each in processes}
    return [each.info["name"] for each in psutil.process_iter(["name"]) if each.pid in pids]


@pytest.mark.parametrize("command", ["fix", "explain"])
def test_a_reader_of_its_output_isn_t_stopped_with_the_program(project, command):
    (project / "train.py").write_text("raise KeyError('data')")
    line = f"exec {sys.executable} -m tf_retracing {command} train.py > >(cat; echo the end) 2>&1"
    assert subprocess.run(["bash", "-c", line], capture_output=True, text=True).stdout.endswith("the end\n")


def test_a_pipe_that_is_never_closed_doesn_t_hold_it_up(project):
    (project / "train.py").write_text("raise KeyError(input())")
    with subprocess.Popen(
        [*FIX, "train.py"], stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        print("first line", file=process.stdin, flush=True)
        assert "KeyError: 'first line'" in process.stderr.read()
