import shutil

import pytest

from tests.conftest import unavailable


@pytest.fixture(scope="session")
def prometheus():
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        unavailable("prometheus and promtool are not on PATH; on Debian, apt-get install prometheus")
