import pytest

from gpuhaus.distances._nearest import finders


@pytest.fixture(params=["trees", "transforms"])
def finder(request, monkeypatch):
    """Force each way of finding nearest points."""
    monkeypatch.setattr(finders, "SEARCH_SECONDS", 0 if request.param == "trees" else 1e9)
