"""Launch every kernel once, for compute-sanitizer to watch."""

import sys

import cupy

from gpuhaus import _selfcheck

cupy.cuda.set_allocator(None)  # the memory pool would hide reads past an array's end
faults = {name: fault for name, fault in _selfcheck.check_against_cpu("cuda") if fault}
sys.exit(str(faults) if faults else 0)
