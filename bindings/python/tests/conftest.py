import annfile
import numpy as np
import pytest


@pytest.fixture
def path(tmp_path):
    return tmp_path / "an índex.ann"


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def rows(rng):
    return rng.standard_normal((200, 8), np.float32)


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """A read-only index above the size that is scanned, with its rows and some queries."""
    points = np.random.default_rng(1).standard_normal((6100, 16), np.float32)
    base, queries = points[:6000], points[6000:]
    path = tmp_path_factory.mktemp("large") / "large.ann"
    return annfile.build(path, base, fields={"tenth": np.arange(6000) % 10}), base, queries
