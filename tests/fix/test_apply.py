"""--apply writes every file or none."""

import time

import pytest

from tf_retracing.fix.patches import RefusedError, apply_edits


@pytest.fixture
def originals(tmp_path):
    files = {tmp_path / "a.py": b"a", tmp_path / "b.py": b"b"}
    for path, content in files.items():
        path.write_bytes(content)
    return files


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_permissions_are_kept_and_nothing_is_left_beside(originals, tmp_path):
    (tmp_path / "a.py").chmod(0o750)
    apply_edits(originals, dict.fromkeys(originals, b"new"), time.time())
    assert contents(tmp_path) == {"a.py": b"new", "b.py": b"new"}
    assert (tmp_path / "a.py").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("was_read_again", [False, True])
def test_one_file_that_changed_meanwhile_stops_them_all(originals, tmp_path, was_read_again):
    started = time.time() - 60 if was_read_again else time.time() + 60
    (tmp_path / "b.py").write_bytes(b"mine")
    known = {**originals, tmp_path / "b.py": b"mine"} if was_read_again else originals
    with pytest.raises(RefusedError, match="changed while fix was running"):
        apply_edits(known, dict.fromkeys(originals, b"new"), started)
    assert contents(tmp_path) == {"a.py": b"a", "b.py": b"mine"}
