import pytest


@pytest.fixture
def small_tiles(device, monkeypatch):
    backend = device.module("all_pairs")
    if device.name == "cpu":
        monkeypatch.setattr(backend, "_TILE_COUNTS", 1)
    else:
        monkeypatch.setattr(backend, "LAUNCH_SHAPE", backend.LaunchShape(tile_counts=1))
