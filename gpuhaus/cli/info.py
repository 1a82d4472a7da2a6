"""`gpuhaus info`."""

import platform
from importlib import metadata
from typing import Annotated

import typer

from gpuhaus import __version__, selfcheck
from gpuhaus._backend.device import requested_device, usable_gpus
from gpuhaus._backend.threads import thread_count, thread_limits
from gpuhaus.errors import DeviceError


def _row(label: str, text: object) -> None:
    print(f"{label:<9}{text}", flush=True)


def info(
    check: Annotated[
        bool, typer.Option("--check", help="Test the CPU code, and each GPU kernel against it.")
    ] = False,
) -> None:
    """Show the versions, the threads and the devices. If no GPU can be used, say why."""
    from gpuhaus._backend.cpu import jit, lanes

    versions = ", ".join(
        f"{name} {metadata.version(name)}" for name in ("numpy", "numba", "pillow")
    )
    limits = ", ".join(f"{source} {count}" for source, count in thread_limits().items())
    _row("gpuhaus", __version__)
    _row("python", f"{platform.python_version()} on {platform.system()}, with {versions}")
    _row("device", requested_device())
    _row("cpu", f"{jit.TARGET_CPU}, with {lanes.LANES}-byte vectors")
    _row("threads", f"{thread_count()} ({limits})")
    _row("cache", jit.cache_root())
    try:
        gpus = usable_gpus()
    except DeviceError as error:
        gpus = {}
        _row("cuda", f"not usable: {error}")
    for index, description in gpus.items():
        _row(f"cuda:{index}", description)
    if check and not _passes_checks(list(gpus)):
        raise typer.Exit(1)


def _passes_checks(gpus: list[int]) -> bool:
    passed = selfcheck.cpu_paths_agree()
    _row("check", f"cpu: the three ways to a map {'agree' if passed else 'DIFFER'}")
    if not gpus:
        _row("check", "no GPU kernel was run")
    for index in gpus:
        for name, fault in selfcheck.check_against_cpu(f"cuda:{index}"):
            verdict = f"FAILED, {fault}" if fault else "ok"
            _row("check", f"cuda:{index}: {name}: {verdict}")
            passed &= not fault
    return passed
