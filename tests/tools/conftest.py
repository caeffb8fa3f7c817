import pytest

from tools.paths import REFERENCE_RESULTS
from tools.sources import Source


@pytest.fixture(scope="session")
def reference(request):
    return Source.load("Reference", request.config.rootpath / REFERENCE_RESULTS)
