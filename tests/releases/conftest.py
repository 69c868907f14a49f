import pytest

from tests.releases.source import Source


@pytest.fixture
def source(tmp_path):
    return Source(tmp_path / "source").borrow_libraries()
