import pytest

from tools.environments import packages_python

# These download over a gigabyte, so pytest runs them only when given the file, as by `make test-packages`.
collect_ignore = ["test_packages.py"]


@pytest.fixture(scope="session")
def python():
    return packages_python()
