import pytest

from gpuhaus.distances import whole
from gpuhaus.distances._nearest import finders, trees


@pytest.fixture(params=["trees", "transforms"])
def finder(request, monkeypatch):
    """Force each way of finding nearest points."""
    monkeypatch.setattr(finders, "SEARCH_SECONDS", 0 if request.param == "trees" else 1e9)
    monkeypatch.setattr(trees, "_MOST_PAIRS_UNSORTED", 0)
    monkeypatch.setattr(whole, "is_quicker", lambda *_: False)
