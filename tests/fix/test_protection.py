"""What a trial run writes never reaches the user's files, by either method."""

import functools
import http.server
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
import pytest

from tf_retracing.errors import UsageError
from tf_retracing.fix.protection import choice, confine, mirror
from tf_retracing.fix.protection.choice import fallback_protection, protect
from tf_retracing.fix.protection.folders import Folders
from tf_retracing.fix.protection.layout import CopyLimits
from tf_retracing.fix.protection.mirror import Mirror
from tf_retracing.fix.protection.overlay import Overlay
from tf_retracing.launch import Target

FIX = [sys.executable, "-m", "tf_retracing", "fix"]
# This runs the command as on a system that allows only one method of protection.
FIX_BY = """
import sys
from tf_retracing.cli import main
from tf_retracing.fix.protection import choice
choice.METHODS = (getattr(choice, sys.argv.pop(1)),)
sys.exit(main())
"""
PLACES = ("results.csv", "../data.txt", "../outside/checkpoint", "../temp/runs/1", "../home/.cache/model")
WRITES = {
    "append": "open(path, 'a').write('new')",
    "truncate": "os.truncate(path, 0)",
    "remove": "os.remove(path)",
    "replace": "open('new', 'w').close(); os.replace('new', path)",
    "rename": "os.rename(path, 'moved')",
    "remove its folder": "shutil.rmtree(os.path.dirname(os.path.realpath(path)), ignore_errors=True)",
    "through a new link": "os.symlink(path, f'soft{index}'); open(f'soft{index}', 'w')",
    "through a hard link": "os.link(os.path.realpath(path), f'hard{index}'); open(f'hard{index}', 'w')",
}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Make the working folder, and beside it a home, a temporary folder and an unrelated folder."""
    folder = tmp_path / "a, project: é"
    for name in ("inbox/1", *PLACES):
        (path := Path(os.path.normpath(folder / name))).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{path.stem}\n")
    (folder / "link").symlink_to(tmp_path / "outside/checkpoint")
    (folder / "runs_link").symlink_to(tmp_path / "temp/runs")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("KERAS_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def folders(project, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return Folders.of(Target("train.py", [], is_script=True), tmp_path_factory.mktemp("scratch"))


def usable(protection):
    if reason := choice._failure(protection):
        pytest.skip(reason)
    return protection


@pytest.fixture(params=[Overlay, Mirror])
def protection(request, folders):
    return usable(request.param(folders))


def run(protection, *command):
    command, environment = protection.prepare(command, os.environ)
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def run_script(protection, text):
    """Run a script as `fix` does at first: again with another protection, while that may help."""
    Path("train.py").write_text(f"import os, shutil, sys, tempfile\n{text}")
    while (done := run(protection, sys.executable, "train.py")).returncode:
        protection = fallback_protection(protection, done.stderr)
        assert protection, done.stderr
    return done.stdout


def test_every_run_starts_from_the_same_files_and_its_writes_are_listed(protection, project, tmp_path):
    script = """
        cat results.csv ../data.txt "$TMPDIR/runs/1" ~/.cache/model link
        echo new > results.csv; rm inbox/1; mkdir -p runs/7; echo 7 > runs/7/loss; echo new > "$TMPDIR/runs/1"
    """
    before = contents(tmp_path)
    for _ in range(2):
        done = run(protection, "sh", "-ec", script)
        assert (done.returncode, done.stdout.split()) == (0, ["results", "data", "1", "model", "checkpoint"])
        written = protection.written()
        assert written[project / "runs/7/loss"].read_text() == "7\n"
        assert written[project / "inbox/1"] is None
    assert contents(tmp_path) == before


@pytest.mark.parametrize("write", WRITES)
def test_no_write_reaches_a_file_anywhere(protection, project, tmp_path, write):
    relative = [*PLACES, "link", "runs_link/1"]
    # As bytes in hexadecimal, the real paths can't be noticed and redirected.
    paths = [os.fsencode(path).hex() for path in (*relative, *(project / name for name in relative))]
    script = f"""
import contextlib, os, shutil
for index, path in enumerate(os.fsdecode(bytes.fromhex(text)) for text in {paths}):
    with contextlib.suppress(OSError):
        {WRITES[write]}
print(index)
"""
    before = contents(tmp_path)
    assert run(protection, sys.executable, "-c", script).stdout == f"{len(paths) - 1}\n"
    assert contents(tmp_path) == before


def test_a_file_in_shared_memory_is_kept(protection):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        Path(file.name).write_text("data")
        assert run(protection, "sh", "-c", f"cat {file.name}; echo new > {file.name}").stdout == "data"
        assert Path(file.name).read_text() == "data"


def test_a_path_that_is_spelled_out_can_be_written(protection, project, tmp_path, monkeypatch):
    monkeypatch.setenv("OUT", str(project / "results.csv"))
    script = f"""
open("{project}/results.csv", "w").write("new")
open(os.environ["OUT"], "a").write(" and more")
open("{tmp_path}/temp/runs/1", "w").write("later")
print(open("results.csv").read(), open(tempfile.gettempdir() + "/runs/1").read())
"""
    assert run_script(protection, script) == "new and more later\n"
    assert ((project / "results.csv").read_text(), (tmp_path / "temp/runs/1").read_text()) == (
        "results\n",
        "1\n",
    )


def test_a_string_that_merely_contains_the_project_s_path_is_left_alone(protection, project):
    (nested := project / project.relative_to("/")).mkdir(parents=True)
    (nested / "vocab.txt").write_text("words")
    script = f"""
ROOT = os.getcwd()
open("{project}/results.csv", "w").close()
print(open(f"{{ROOT}}{project}/vocab.txt").read(), open(ROOT + "{project}/vocab.txt").read())
"""
    assert run_script(protection, script).split() == ["words", "words"]


def test_paths_reach_private_files_through_links_and_urls(protection, project, tmp_path):
    (tmp_path / "shortcut").symlink_to(project)
    script = """
import sys
for path in ("runs_link/1", sys.argv[1], sys.argv[2].removeprefix("sqlite:///")):
    open(path, "a").write("new")
print(open("results.csv").read().split())
"""
    arguments = tmp_path / "shortcut/results.csv", f"sqlite:///{project}/results.csv"
    before = contents(tmp_path)
    done = run(protection, sys.executable, "-c", script, *map(str, arguments))
    assert done.stdout == "['results', 'newnew']\n", done.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("method", [Overlay, Mirror])
def test_a_dataset_of_many_files_can_be_walked(method, folders, tmp_path):
    (folder := tmp_path / "home/.cache/flowers/rose").mkdir(parents=True)
    for number in range(1100):
        (folder / str(number)).touch()
    script = "print(sum(len(names) for _, _, names in os.walk(os.path.expanduser('~/.cache/flowers'))))"
    assert run_script(usable(method(folders)), script) == "1100\n"


@pytest.fixture
def server(tmp_path_factory):
    """Serve one file on the loopback address, and list the requests."""
    (folder := tmp_path_factory.mktemp("served")).joinpath("digits.txt").write_text("0 1 2")
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", requests
        running.shutdown()


@pytest.mark.slow
def test_a_dataset_is_downloaded_once_and_a_checkpoint_survives(protection, tmp_path, server, monkeypatch):
    address, requests = server
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (checkpoints := tmp_path / "temp/ckpts").mkdir()
    for name in ("ckpt-1.index", "ckpt-1.data-00000-of-00001"):
        (checkpoints / name).write_text("last week's")
    (checkpoints / "checkpoint").write_text("""
        model_checkpoint_path: "ckpt-1" all_model_checkpoint_paths: "ckpt-1"
        all_model_checkpoint_timestamps: 2 last_preserved_timestamp: 1
    """)
    script = f"""
import tensorflow as tf
path = tf.keras.utils.get_file("digits.txt", "{address}/digits.txt")
manager = tf.train.CheckpointManager(tf.train.Checkpoint(step=tf.Variable(1)), "{checkpoints}", max_to_keep=1)
manager.save(2)
print(open(path).read(), *sorted(os.listdir(manager.directory)))
"""
    before = contents(checkpoints), contents(tmp_path / "home")
    assert run_script(protection, script).endswith(
        "0 1 2 checkpoint ckpt-2.data-00000-of-00001 ckpt-2.index\n"
    )
    assert (
        run_script(protection, "print(os.listdir(os.path.expanduser('~/.keras/datasets')))")
        == "['digits.txt']\n"
    )
    assert requests == ["/digits.txt"]
    assert (contents(checkpoints), contents(tmp_path / "home")) == before


def test_an_overlay_keeps_a_write_outside_the_project_private(folders, tmp_path):
    path = tmp_path / "outside/checkpoint"
    assert run(usable(Overlay(folders)), "sh", "-c", f"echo new > {path}; cat {path}").stdout == "new\n"
    assert path.read_text() == "checkpoint\n"


def test_a_large_file_is_copied_only_once_the_program_is_seen_to_write_it(folders, project, monkeypatch):
    monkeypatch.setattr(mirror, "PROJECT", CopyLimits(copied_bytes=100, entries=100))
    for name in ("images.bin", "my model.h5"):
        (project / name).write_bytes(bytes(1000))
    command, protection = (
        ("sh", "-c", "wc -c < images.bin; echo new >> 'my model.h5'"),
        usable(Mirror(folders)),
    )
    refused = run(protection, *command)
    assert (refused.stdout.strip(), refused.returncode != 0) == ("1000", True)

    protection = protection.fallback_for(refused.stderr)
    assert run(protection, *command).returncode == 0
    assert protection.seen_as(project / "images.bin").is_symlink()
    assert (project / "my model.h5").read_bytes() == bytes(1000)
    assert protection.fallback_for(refused.stderr) is None


def test_a_large_file_in_a_cache_is_copied_likewise(folders, tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "CACHE", CopyLimits(copied_bytes=0, entries=100))
    script = "print(open(os.path.expanduser('~/.cache/model'), 'r+').read(), end='')"
    assert run_script(usable(Mirror(folders)), script) == "model\n"


def test_a_folder_of_very_many_files_is_linked_whole(folders, project, monkeypatch):
    monkeypatch.setattr(mirror, "PROJECT", CopyLimits(copied_bytes=100, entries=0))
    protection = usable(Mirror(folders))
    assert run(protection, "sh", "-c", "cat inbox/1; rm -f inbox/1").stdout == "1\n"
    assert protection.seen_as(project / "inbox").is_symlink()
    assert (project / "inbox/1").exists()


@pytest.mark.parametrize("version", [1, 2])
def test_a_landlock_that_cannot_stop_truncation_is_refused(monkeypatch, tmp_path, version):
    monkeypatch.setattr(confine, "_system_call", lambda *arguments: version)
    with pytest.raises(OSError, match=r"before Linux 6\.2"):
        confine._deny_writes(str(tmp_path))


def test_with_no_protection_it_refuses_and_names_the_flag(folders, monkeypatch):
    monkeypatch.setattr(choice, "_failure", lambda protection: f"no {type(protection).__name__}")
    with pytest.raises(UsageError, match=r"wasn't run: .*no Mirror\. Pass --in-place"):
        protect(folders)
    with pytest.raises(UsageError, match=r"no Mirror\. Pass --in-place"):
        fallback_protection(Overlay(folders), "OSError: [Errno 18] Invalid cross-device link")


@pytest.mark.slow
def test_the_command_cures_a_program_that_writes_checkpoints(protection, project, tmp_path):
    (project / "train.py").write_text(f"""
import shutil
import tensorflow as tf

@tf.function
def total(x):
    return tf.reduce_sum(x)

shutil.rmtree("{tmp_path}/temp/runs")
open("results.csv", "w").write(str([float(total(tf.ones(n))) for n in range(2, 20)]))
""")
    before = contents(tmp_path)
    command = [sys.executable, "-c", FIX_BY, type(protection).__name__, "fix", "--apply", "train.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Verified, and safe" in done.stderr
    edited = before[project / "train.py"].replace(b"function", b"function(reduce_retracing=True)")
    assert contents(tmp_path) == {**before, project / "train.py": edited}


def test_in_place_writes_the_real_files(project):
    (project / "train.py").write_text("open('results.csv', 'w').write('new')")
    for flags, expected in (([], "results\n"), (["--in-place"], "new")):
        subprocess.run([*FIX, *flags, "train.py"], capture_output=True)
        assert (project / "results.csv").read_text() == expected


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_running_and_no_file_changed(protection, project, number):
    (project / "train.py").write_text("import os; os.system('echo new > results.csv; touch more; sleep 100')")
    before = contents(project)
    command = [sys.executable, "-c", FIX_BY, type(protection).__name__, "fix", "--apply", "train.py"]
    with subprocess.Popen(command) as process:
        started = []
        while process.poll() is None and "sleep" not in names(started):
            time.sleep(0.05)
            started = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
    assert process.returncode == (-number if number == signal.SIGKILL else 130)
    _, left = psutil.wait_procs(started, timeout=5)
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []
    assert contents(project) == before


def names(processes):
    pids = {process.pid for process in processes}
    return [process.info["name"] for process in psutil.process_iter(["name"]) if process.pid in pids]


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
