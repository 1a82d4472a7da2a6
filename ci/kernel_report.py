"""Registers and instruction counts of the kernels, read from NVRTC's output with no GPU.

    python ci/kernel_report.py [ARCH]

prints the tables in docs/benchmarks.md. It needs cuobjdump and nvdisasm, from the dev extra.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from cudasim import nvrtc
from gpuhaus._backend.cuda import all_pairs, launch
from gpuhaus._backend.interface import Fold, Geometry, Norm, Outline, detail_dtype

_MANY = 2**20
_SIGNAL_TYPES = ("u8, u8, 16", "u16, u16, 8", "f32, f32, 4", "f64, f64, 2", "u8, f32, 1")


def kernels_in_source() -> set[str]:
    """The name of every `__global__` function."""
    text = "".join(path.read_text() for path in launch.KERNELS.glob("*.cu"))
    return set(re.findall(r"__global__\s+void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)", text))


def _levels(side: int, window: int, rows: int = _MANY) -> list[str]:
    geometry = Geometry((side, side), (window, window), (1, 1))
    return [all_pairs.strips_kernel(geometry, k, rows)[0] for k in range(geometry.depth)]


def instances() -> dict[str, list[str]]:
    """For each file, the template instances that default and common options launch."""
    levels = [*_levels(64, 10), *_levels(64, 10, rows=1)]
    levels += [_levels(64, window)[0] for window in (11, 20, 32)]
    halvings = []
    for dtype in map(np.dtype, ("?", "u1", "i2", "f4", "f8")):
        value, gap = launch.c_type(dtype), launch.c_type(detail_dtype(dtype))
        binary, most = dtype.kind == "b", 8 // dtype.itemsize
        halvings += [
            launch.template("halve", value, rule, *shape)
            for rule in (
                launch.template("Median", value, binary),
                launch.template("Details", value, gap, binary),
            )
            for shape in ((most, True), (min(2, most), False))
        ]
    return {
        "chebyshev.cu": [f"fold_windows<{value}>" for value in ("u8", "u16")],
        "colour.cu": [f"squared_distances<{value}>" for value in ("f32", "f64")],
        "forest.cu": [
            *(f"set_extremes<{value}>" for value in ("i16", "f64")),
            *(f"curve_keys<{value}>" for value in ("i16", "f64")),
            *(f"nearest<{norm.name}, {axes}>" for norm in Norm for axes in (0, 2, 3)),
        ],
        "information.cu": [f"count_patterns<{value}>" for value in ("f32", "f64")],
        "joint_counts.cu": [
            *(f"finite_ranges<{types}>" for types in _SIGNAL_TYPES),
            *(f"joint_histogram<{types}, false>" for types in _SIGNAL_TYPES),
            *(f"joint_histogram<u8, u8, {width}, true>" for width in (1, 16)),
        ],
        "lines.cu": [
            f"fold_lines<{value}, {fold.name}>" for value in ("u8", "f64") for fold in Fold
        ],
        "listed.cu": [],
        "outline.cu": [
            f"outline<{value}, {kind.name}>" for value in ("u8", "u32") for kind in Outline
        ],
        "pairs.cu": [f"count_planes<{room}>" for room in (128, 1023)],
        "planes.cu": [],
        "pyramid.cu": halvings,
        "strips.cu": levels,
        "top_k.cu": [],
        "transform.cu": [
            *(
                f"best_sites<{types}, {norm.name}, {parts}>"
                for types in ("u8, f32", "f32, f32", "u8, f64", "f64, f64")
                for norm in Norm
                for parts in (1, 8)
            ),
            *(f"run_ends<{label}>" for label in ("u8", "u32")),
            *(f"cap_by_runs<{value}, EUCLIDEAN>" for value in ("f32", "f64")),
        ],
        "value_sets.cu": [],
        "warp.cu": [],
    }


def compile_file(file: str, arch: int) -> nvrtc.Compiled:
    """A file with its `instances`."""
    return nvrtc.compile_for(arch, launch.source(file), launch.OPTIONS, tuple(instances()[file]))


def _instructions(compiled: nvrtc.Compiled, name: str) -> list[tuple[int, str]]:
    """A kernel's SASS, as (address, text)."""
    installed = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin")
    path = os.pathsep.join([str(installed), os.environ["PATH"]])
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(compiled.cubin)
        file.flush()
        tool = shutil.which("cuobjdump", path=path) or "cuobjdump"
        command = [tool, "-sass", "-fun", compiled.kernels[name].symbol, file.name]
        sass = subprocess.check_output(command, text=True, env=os.environ | {"PATH": path})
    lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;", sass)
    return [(int(address, 16), text) for address, text in lines if text != "NOP"]


def _opcodes(instructions: list[tuple[int, str]]) -> Counter[str]:
    return Counter(re.sub(r"^@\S+ ", "", text).split()[0].split(".")[0] for _, text in instructions)


def _row_loop(instructions: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """The longest stretch that ends in a backward branch."""
    jumps = [(at, re.search(r"BRA .*0x([0-9a-f]+)", text)) for at, text in instructions]
    _, start, end = max((at - int(to[1], 16), int(to[1], 16), at) for at, to in jumps if to)
    return [(at, text) for at, text in instructions if start <= at <= end]


def _even_height_path(instructions: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """`halve` up to its last exit, less what its first branch skips: the case of an odd height."""
    branch, text = next((at, text) for at, text in instructions if "BRA" in text)
    end = max(at for at, text in instructions if text == "EXIT")
    target = int(text.split()[-1], 16)
    return [(at, text) for at, text in instructions if at <= branch or target <= at <= end]


def overview(arch: int) -> None:
    """For each kernel, the worst of its instances."""
    print("| kernel | registers | warps that fit, of 64 | instructions | atomics | calls |")
    print("| --- | --: | --: | --: | --: | --: |")
    for file in instances():
        compiled, worst = compile_file(file, arch), dict[str, np.ndarray]()
        for name, usage in compiled.kernels.items():
            counts, kernel = _opcodes(_instructions(compiled, name)), name.partition("<")[0]
            atomics = sum(
                n for op, n in counts.items() if op.startswith(("ATOM", "RED")) and op != "REDUX"
            )
            figures = usage.registers, counts.total(), atomics, counts["CALL"]
            worst[kernel] = np.maximum(worst.get(kernel, 0), figures)
        for kernel, (registers, *rest) in worst.items():
            warps = min(64, 2**16 // (32 * (registers + -registers % 8)) // 4 * 4)
            print(f"| `{kernel}` | {registers} | {warps} | {' | '.join(f'{n:,}' for n in rest)} |")
    print()


def main(arch: int) -> None:
    overview(arch)
    compiled, per_pair = compile_file("strips.cu", arch), Counter[str]()
    print("| kernel | registers | outside the loop | in the loop | for a 64x64 pair |")
    print("| --- | --: | --: | --: | --: |")
    for name in _levels(64, 10):
        tall, _, queries = map(int, re.findall(r"\d+", name))
        whole = _instructions(compiled, name)
        loop = _row_loop(whole)
        turns = -(-(64 + (tall - 1) // 2) // tall)
        executed = _opcodes(whole) + Counter(
            {op: n * (turns - 1) for op, n in _opcodes(loop).items()}
        )
        per_pair += Counter({op: n / queries for op, n in executed.items()})
        figures = (
            compiled.kernels[name].registers,
            len(whole) - len(loop),
            len(loop),
            executed.total() // queries,
        )
        print(f"| `{name}` | {' | '.join(f'{figure:,}' for figure in figures)} |")
    mix = ", ".join(f"{op} {count:,.0f}" for op, count in per_pair.most_common(6))
    print(f"\nA pair takes at most {per_pair.total():,.0f} instructions: {mix}, and others.")

    compiled, name = compile_file("pyramid.cu", arch), "halve<u8, Median<u8, false>, 8, true>"
    executed = len(_even_height_path(_instructions(compiled, name)))
    print(f"`{name}` runs {executed} instructions for each 40 bytes that it moves.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 90)
