"""Every kernel compiles for every supported GPU, and the default ones keep to their registers."""

import pytest

import cudasim

pytestmark = pytest.mark.simulator


@pytest.mark.parametrize(
    "arch", [90, *(pytest.param(arch, marks=pytest.mark.large) for arch in (75, 80, 100))]
)
def test_no_spills(arch):
    import kernel_report

    usages = {}
    for file in kernel_report.instances():
        usages |= kernel_report.compile_file(file, arch).kernels
    assert {name.partition("<")[0] for name in usages} == kernel_report.kernels_in_source()
    assert {name for name, usage in usages.items() if usage.spilled_bytes} == set()
    # Only the kernel for any window may keep an array in local memory.
    in_local_memory = {name for name, usage in usages.items() if usage.stack_bytes}
    assert in_local_memory == {"count_planes<128>", "count_planes<1023>"}


def test_the_order_of_threads_does_not_matter(monkeypatch):
    from cudasim.kernels import settings
    from gpuhaus import selfcheck

    monkeypatch.setattr(settings, "reverse", True)
    monkeypatch.setattr(selfcheck, "COLLECTION_SIZE", 8)
    with cudasim.installed():
        assert {fault for _, fault in selfcheck.check_against_cpu("cuda")} == {""}
