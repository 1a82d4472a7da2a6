"""Launch every kernel once, for compute-sanitizer to watch, or with --rehearse the simulator."""

import sys

import cupy

from gpuhaus import selfcheck


def faults() -> dict[str, str]:
    return {name: fault for name, fault in selfcheck.check_against_cpu("cuda") if fault}


if "--rehearse" in sys.argv:
    import cudasim

    selfcheck.COLLECTION_SIZE = 8
    with cudasim.installed():
        found = faults()
else:
    cupy.cuda.set_allocator(None)  # the memory pool would hide reads past an array's end
    found = faults()
print(found or "every job agrees with the CPU")
sys.exit(bool(found))
