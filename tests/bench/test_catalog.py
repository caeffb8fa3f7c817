import shutil
import subprocess
import sys

import pytest

from tf_retracing.bench.catalog import all_cases, find_case, read_case
from tf_retracing.errors import UsageError

ORIGINAL = find_case("python_scalars")


def edited(tmp_path, old, new):
    source = ORIGINAL.path.read_text()
    assert old in source
    path = tmp_path / ORIGINAL.path.name
    shutil.copy(ORIGINAL.path.with_name("_models.py"), tmp_path)
    path.write_text(source.replace(old, new))
    return read_case(path)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# Read once", "# Only read once"),
        ("No tf.function.", "Eager."),
        ("A sampling", "The"),
        ("K = 20", "K  =  (20)"),
    ],
)
def test_comments_docstrings_and_layout_keep_the_fingerprint(tmp_path, old, new):
    assert edited(tmp_path, old, new).fingerprint == ORIGINAL.fingerprint


@pytest.mark.parametrize(
    ("old", "new"),
    [("K = 20", "K = 21"), ("rng(0)", "rng(0.0)"), ("rng(0)", "rng(None)"), ("< cutoff", "<= cutoff")],
)
def test_any_change_of_code_changes_the_fingerprint(tmp_path, old, new):
    assert edited(tmp_path, old, new).fingerprint != ORIGINAL.fingerprint


def test_a_change_in_the_shared_models_changes_the_fingerprint(tmp_path):
    path = edited(tmp_path, "K = 20", "K = 20").path
    models = path.with_name("_models.py")
    models.write_text(models.read_text().replace("ENCODER_WIDTH = 256", "ENCODER_WIDTH = 64"))
    assert read_case(path).fingerprint != ORIGINAL.fingerprint


def test_moving_the_badge_keeps_the_fingerprint(tmp_path):
    path = edited(tmp_path, "K = 20", "K = 20").path
    path.write_text(
        path.read_text()
        .replace(", best=True", "")
        .replace('"baseline", traces=0', '"fix", traces=0, best=True')
    )
    assert (read_case(path).recommended.name, read_case(path).fingerprint) == ("eager", ORIGINAL.fingerprint)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (", best=True", "", "exactly one fix with best=True"),
        ('"myth"', '"rumour"', "unknown role 'rumour'"),
        ("case = Case", "scenario = Case", "it has no `case = Case"),
        ("default_size=16", "default_size=17", "default_size must be one of sizes"),
        ("def make_job", "def make job", "python_scalars.py is not a valid case"),
    ],
)
def test_a_malformed_case_is_named_with_its_fault(tmp_path, old, new, message):
    with pytest.raises(UsageError, match=message):
        edited(tmp_path, old, new)


@pytest.mark.parametrize("arguments", [["list"], ["--help"], ["compare", "2.15", "2.22"], ["run", "nope"]])
def test_commands_that_measure_nothing_do_not_import_tensorflow(arguments, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "tf_retracing", *arguments]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "tf_retracing.errors" in modules
    assert not modules & {"tensorflow", "keras", "numpy", "matplotlib"}


def test_list_shows_every_case(cli):
    status, out, _ = cli("list")
    assert status == 0
    assert [line.split()[0] for line in out.splitlines()[1:]] == list(all_cases())
