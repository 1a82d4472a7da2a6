"""Tensors on each real device. The simulator has no PyTorch; tests/distances covers its kernels."""

import pytest


@pytest.fixture
def place(hardware):
    """PyTorch's name for the device."""
    torch = pytest.importorskip("torch")
    if hardware.name == "gpu" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return "cuda" if hardware.name == "gpu" else "cpu"
