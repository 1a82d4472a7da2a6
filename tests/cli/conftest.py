import signal
import sys

import pytest


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Run a command in an empty folder, and return (status, stdout, stderr)."""
    from PIL import Image

    from gpuhaus import cli

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["gpuhaus", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run
