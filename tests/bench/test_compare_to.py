"""`run --compare-to`, on small projects of a team's.

A slowdown here is a hundredfold, and "no change" is asserted of counts: `make gate-check` measures the rest.
"""

import json
import os
import site
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil
import pytest

from tf_retracing.bench.catalog import select_cases
from tf_retracing.bench.measure import other as other_module
from tf_retracing.bench.measure.other import other_side
from tf_retracing.errors import UsageError

CASE = """\
from shop import prices
from tf_retracing.case import Case

case = Case(default_size=3, inputs=range)

@case.variant()
def as_shipped(items):
    return lambda: [prices.total(item) for item in items]
"""
PRICES = """\
import tensorflow as tf
double = tf.function(lambda x: 2 * x, autograph=False)
def total(item):
    return double({}).numpy()
"""
HEALTHY, RETRACES = PRICES.format("tf.constant(item)"), PRICES.format("item")
# A threshold that no noise reaches, so that the fewest samples settle a time.
QUICKLY = ("--threshold=1000", "--json")


class Project:
    def __init__(self, root):
        self.root = root
        root.mkdir()
        self.git("init", "-q")

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        allowing_submodules = ["-c", "protocol.file.allow=always"]
        return subprocess.check_output(["git", *identity, *allowing_submodules, *arguments], cwd=self.root)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def commit(self, files):
        self.write(files)
        self.git("add", ".")
        self.git("commit", "-qm", "Change")

    def start(self, *arguments, python=sys.executable, **variables):
        command = [python, "-m", "tf_retracing", "run", *arguments]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return psutil.Popen(command, cwd=self.root, env=os.environ | variables, **streams)

    def compare(self, other="HEAD", *arguments, case="cases/till.py", **options):
        process = self.start(case, "--compare-to", other, *QUICKLY, *arguments, **options)
        out, err = process.communicate()
        return process.returncode, out and json.loads(out), err

    def files(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my project")


def package(folder, prices=HEALTHY):
    return {f"{folder}shop/__init__.py": "", f"{folder}shop/prices.py": prices, "cases/till.py": CASE}


def environment(folder, *path_lines):
    """A new one, that has only what these lines of a .pth file give it."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "lent.pth").write_text("\n".join(map(str, path_lines)))
    return str(folder / "bin/python"), packages


THIS_ENVIRONMENT = f"import site; site.addsitedir({site.getsitepackages()[0]!r})"


def traces(document):
    [row] = [change for change in document["changes"] if change["metric"] == "traces"]
    return row["before"], row["after"]


def test_an_uncommitted_change_is_compared_and_the_checkout_is_untouched(project):
    project.commit(package("src/"))
    project.write({"src/shop/prices.py": RETRACES})
    before = project.files()
    status, document, _ = project.compare()
    assert (status, traces(document)) == (1, (1, 3))
    assert document["summary"].startswith("Worse: till goes from 1 to 3 traces")
    assert (document["before"], document["after"]) == ("HEAD", "the working tree")
    assert project.files() == before


@pytest.mark.slow
@pytest.mark.parametrize("install", ["path", "finder", "copy"])
def test_each_side_imports_its_own_code_however_the_project_is_installed(project, install):
    """The environment is inside the project, and an editable one's package is where no layout would look."""
    folder = "src/" if install == "copy" else "lib/python/"
    project.commit({**package(folder), ".gitignore": "env/"})
    init = project.root / folder / "shop/__init__.py"
    find = f"lambda name, *_, u=u: u.spec_from_file_location(name, {str(init)!r}) if name == 'shop' else None"
    hook = f"import sys, importlib.util as u; sys.meta_path.append(type('Hook', (), dict(find_spec={find})))"
    line = {"path": project.root / folder, "finder": hook, "copy": ""}[install]
    python, packages = environment(project.root / "env", THIS_ENVIRONMENT, line)
    if install == "copy":
        project.write(package(f"{packages.relative_to(project.root)}/"))
    project.write({f"{folder}shop/prices.py": RETRACES})
    status, document, _ = project.compare(python=python)
    assert (status, traces(document)) == (1, (1, 3))


@pytest.mark.parametrize(
    ("imported", "case", "message"),
    [
        ("site-packages/shop/prices.py", "my project/cases/till.py", "Both sides import shop.prices from"),
        ("site-packages/shop/other.py", "till.py", "imports nothing from"),
    ],
)
def test_sides_that_would_run_the_same_code_are_refused(
    project, tmp_path, monkeypatch, imported, case, message
):
    project.commit(package("lib/"))
    project.write({"lib/shop/prices.py": RETRACES, "../till.py": CASE})
    monkeypatch.chdir(project.root)
    [case] = select_cases([tmp_path / case])
    with other_side("HEAD", [case], whole_machine=False) as other, pytest.raises(UsageError, match=message):
        other.check_imports(case, {f"shop.{Path(imported).stem}": str(tmp_path / imported)})


def test_a_commit_of_this_package_that_is_too_old_to_measure_is_refused(project, monkeypatch):
    project.commit({"src/tf_retracing/__init__.py": ""})
    project.commit({"src/tf_retracing/recorder/phases.py": ""})
    monkeypatch.chdir(project.root / "src")
    monkeypatch.setattr(other_module, "OWN_PACKAGES", {"tf_retracing": project.root / "src/tf_retracing"})
    with other_side("HEAD", [], whole_machine=False) as other:
        assert other.setup.packages == {"tf_retracing": other.project.tree / "src/tf_retracing"}
    with pytest.raises(UsageError, match="too old to measure"), other_side("HEAD~", [], whole_machine=False):
        pass


def test_a_commit_s_copy_has_its_submodule_a_new_case_and_the_ignored_data(project, tmp_path, monkeypatch):
    library = Project(tmp_path / "library")
    library.commit({"core.py": "old"})
    project.git("submodule", "add", "-q", library.root, "vendor")
    project.commit(
        {".gitignore": "data/\n__pycache__/", "kept.py": "", ".gitattributes": "kept.py export-ignore"}
    )
    project.write(
        {"vendor/core.py": "new", "data/rows": "1", "new.py": "", "__pycache__/a.pyc": "", "till.py": CASE}
    )
    monkeypatch.chdir(project.root)
    with other_side("HEAD", select_cases(["till.py"]), whole_machine=False) as other:
        tree = other.project.tree
        assert [(tree / name).read_text() for name in ("vendor/core.py", "data/rows")] == ["old", "1"]
        assert {path.name for path in tree.glob("[!.]*")} == {"vendor", "data", "kept.py", "till.py"}
        imported = {"built": str(project.root / "data/rows"), "kept": str(project.root / "kept.py")}
        cautions = other.check_imports(*select_cases(["till.py"]), imported)
        assert cautions == ["Git ignores data/rows, so both sides ran the working tree's."]
    assert (tree.exists(), (project.root / "data/rows").exists()) == (False, True)


@pytest.mark.slow
def test_a_wait_inside_the_case_s_own_file_is_seen_as_slower(project):
    idle = "from tf_retracing.case import Case\nimport threading\ncase = Case(default_size=1, inputs=range)\n"
    idle += "@case.variant()\ndef as_shipped(items):\n    return lambda: threading.Event().wait({})\n"
    project.commit({"cases/till.py": idle.format(0)})
    project.write({"cases/till.py": idle.format(0.4)})
    status, document, _ = project.compare()
    [case] = document["cases"]
    assert (status, case["time"], case["counts"]) == (1, "regression", "unchanged")
    assert document["notes"] == ["till.py itself differs, and each side ran its own."]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "status", "message"),
    [
        ("import nowhere", HEALTHY, 2, "till.py can't be imported in HEAD: ModuleNotFoundError"),
        ("def total(item): 1 / 0", HEALTHY, 2, "fails in HEAD, so there is nothing to compare: ZeroDivision"),
        (
            HEALTHY,
            "import os\ndef total(item): os._exit(7)",
            1,
            "failed in the working tree: the process died",
        ),
    ],
    ids=["import", "before", "after"],
)
def test_a_side_that_crashes_is_named(project, before, after, status, message):
    project.commit(package("", before))
    project.write({"shop/prices.py": after})
    found, _, err = project.compare()
    assert (found, message in err, "Traceback" in err) == (status, True, False)


@pytest.mark.slow
def test_another_python_needs_neither_this_package_nor_psutil(project, tmp_path):
    python, packages = environment(tmp_path / "other")
    for installed in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(word in installed.name for word in ("psutil", "tf_retracing", "libcst")):
            (packages / installed.name).symlink_to(installed)
    assert subprocess.run([python, "-c", "import tf_retracing"], capture_output=True).returncode
    project.write(package("src/"))
    status, document, _ = project.compare(python)
    assert (status, traces(document), document["after"]) == (0, (1, 1), "this environment")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("no-such-branch", "'no-such-branch' is neither a Python nor a commit here"),
        ("", "'' is neither a Python nor a commit here"),
        ("cases/till.py", "is neither a Python nor a commit"),
        ("/bin/true", "/bin/true is not a Python 3.10 or newer"),
        ("../bare", "../bare can't be used: TensorFlow is not installed"),
    ],
)
def test_a_bad_other_side_gets_one_line(project, tmp_path, other, message):
    project.commit(package(""))
    environment(tmp_path / "bare")
    status, document, err = project.compare(other)
    assert (status, document) == (2, "")
    assert message in err.splitlines()[-1]


@pytest.mark.slow
def test_the_whole_machine_keeps_the_user_s_threads_and_says_so(project, cli):
    sees_its_cores = f"import os\nassert len(os.sched_getaffinity(0)) == {len(os.sched_getaffinity(0))}\n"
    sees_its_cores += "assert os.environ['CUDA_VISIBLE_DEVICES'] == '3'\n"
    project.write(package("", sees_its_cores + HEALTHY))
    process = project.start(
        "cases/till.py", "--whole-machine", "--samples=1", "--json", CUDA_VISIBLE_DEVICES="3"
    )
    (project.root / "whole.json").write_text(process.communicate()[0])
    document = json.loads((project.root / "whole.json").read_text())
    assert (process.returncode, document["timing"], document["threads"]) == (0, "whole machine", 0)

    (project.root / "one.json").write_text(json.dumps(document | {"timing": "paired", "threads": 1}))
    status, out, err = cli("compare", project.root / "one.json", project.root / "whole.json")
    assert (status, "can't be compared with others" in err) == (2, True)
    assert out.startswith("Nothing was compared: only one side was measured on the whole machine.")


@pytest.mark.slow
def test_sigterm_leaves_no_process_and_no_copy(project, tmp_path):
    project.commit(package(""))
    (temporary := tmp_path / "temporary").mkdir()
    process = project.start("cases/till.py", "--compare-to=HEAD", "--samples=999", TMPDIR=str(temporary))
    assert any("sample 1" in line for line in process.stderr)
    family = process.children(recursive=True)
    process.terminate()
    process.communicate()
    _, alive = psutil.wait_procs(family, timeout=10)
    assert (process.returncode, len(family) >= 2) == (130, True)
    assert [member for member in alive if member.status() != psutil.STATUS_ZOMBIE] == []
    assert list(temporary.glob("tf-retracing-*")) == []
