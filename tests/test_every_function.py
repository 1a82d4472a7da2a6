"""Properties of every public function, on every backend.

Each function's own tests tie its plain call to a reference. Here every other form of the same
values must give that call's answer, or an `InputError`.
"""

import contextlib
import gc
import inspect
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpuhaus as gh
from gpuhaus._backend.device import to_host
from tests.calls import CALLS, HOST_CALLS, With, leaves, name_of


def calls_on(*backends):
    """Each call on each backend. Those that take only host arrays have only the CPU."""
    cases = [
        pytest.param(name, call, marks=getattr(pytest.mark, name), id=f"{name}-{name_of(call)}")
        for name in backends
        for call in (CALLS + HOST_CALLS if name == "cpu" else CALLS)
    ]
    return pytest.mark.parametrize(("device", "call"), cases, indirect=["device"])


each_call = calls_on("cpu", "simulator", "gpu")
DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def answer(call, arrays=None, **keywords):
    result = call.function(*call.arrays if arrays is None else arrays, **call.keywords | keywords)
    return [np.asarray(to_host(leaf)) for leaf in leaves(result) if not isinstance(leaf, str)]


def assert_alike(found, expected, rtol=1e-12, note=""):
    assert [each.shape for each in found] == [each.shape for each in expected], note
    for one, other in zip(found, expected, strict=True):
        assert_allclose(one.astype(float), other.astype(float), rtol=rtol, atol=rtol, err_msg=note)


def on_the_cpu(call, *args):
    with gh.use_device("cpu"):
        return answer(call, *args)


# What takes files, settings or results, and not arrays. Each has tests of its own.
ELSEWHERE = """
    use_device use_threads Collections Model SavedGallery Signatures PersonDetector labelled_pairs
    write_groups write_report FrameSource Loaded Preprocessing Reading find_pictures read_grey
    read_labels read_volume write_matches CaseRun Run open_run read_decisions draw_differences
    Twins Differences
""".split()  # noqa: SIM905
# Keywords that change no number.
INCIDENTAL = """
    progress reading_progress y b others relations measure names each skip_bad client recall
""".split()  # noqa: SIM905


def test_every_function_and_keyword_is_listed():
    for module in (
        gh,
        gh.graph,
        gh.thresholding,
        gh.detection,
        gh.colour,
        gh.retrieval,
        gh.io,
        gh.jobs,
    ):
        for name in set(module.__all__) - set(ELSEWHERE):
            value = getattr(module, name)
            is_result = isinstance(value, type) and issubclass(value, tuple | Exception)
            if is_result or not callable(value):
                continue
            own = [call for call in CALLS + HOST_CALLS if name_of(call) == name]
            parameters = inspect.signature(value).parameters.values()
            optional = {each.name for each in parameters if each.default is not each.empty}
            assert own, name
            assert optional - {key for call in own for key in call.changes} <= set(INCIDENTAL), name


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def strided(array):
    room = np.zeros((*array.shape, 2), array.dtype)[::-1, ..., 1]
    room[:] = array
    return room


def big_endian(array):
    return array.astype(array.dtype.newbyteorder(">"))


@each_call
def test_layouts(device, call):
    expected = on_the_cpu(call)
    with gh.use_device("cpu" if device.name == "cpu" else "cuda"):
        for form in (read_only, strided, big_endian, np.asfortranarray):
            arrays = list(map(form, call.arrays))
            assert_alike(answer(call, arrays), expected, note=form.__name__)
            assert all(map(np.array_equal, arrays, call.arrays))
    turned = [
        device.put(np.flip(each).copy())[(slice(None, None, -1),) * each.ndim]
        for each in call.arrays
    ]
    assert_alike(answer(call, turned), expected)


def is_refused(call, arrays):
    """Pictures must be uint8, and indices integers. Every other argument takes any real type."""
    if name_of(call) in ("ring_histograms", "global_histograms"):
        return arrays[0].dtype != np.uint8
    if name_of(call) in ("score_pairs", "train", "duplicate_groups"):
        return arrays[1].dtype.kind not in "iu"
    return False


@each_call
def test_dtypes(device, call, request):
    """Two seeded dtypes a call, since each compiles its own loops; with --large, all."""
    rng = np.random.default_rng(list(name_of(call).encode()))
    for dtype in (
        DTYPES if request.config.getoption("--large") else rng.choice(DTYPES, 2, replace=False)
    ):
        arrays = [
            each.astype(dtype) if np.array_equal(each.astype(dtype), each) else each
            for each in call.arrays
        ]
        if is_refused(call, arrays):
            with pytest.raises(gh.InputError):
                answer(call, list(map(device.put, arrays)))
            continue
        found = answer(call, list(map(device.put, arrays)))
        if device.name != "cpu":
            assert_alike(found, on_the_cpu(call, arrays), note=dtype)
        # Integer signals get integer thresholds.
        plain = [
            a.astype(float) if a.dtype.kind == "f" else b
            for a, b in zip(arrays, call.arrays, strict=True)
        ]
        assert_alike(
            found, on_the_cpu(call, plain), rtol=2e-3 if dtype == "f2" else 1e-5, note=dtype
        )


def outcome(call, arrays):
    try:
        with gh.use_device("cpu"):
            return answer(call, arrays)
    except gh.InputError:
        return [np.array(-1)]


@each_call
def test_no_elements_or_the_wrong_kind(device, call):
    """Any error is an `InputError`, and a GPU does as the CPU does."""
    for wrong in (
        lambda a: a[:0],
        lambda a: a[..., :0],
        lambda a: a.ravel()[0, ...],
        lambda a: a[None, None, None],
    ):
        on_the_host = outcome(call, list(map(wrong, call.arrays)))
        if device.name != "cpu":
            assert_alike(outcome(call, [device.put(wrong(a)) for a in call.arrays]), on_the_host)
    if name_of(call) != "pairs_of_groups":
        with pytest.raises(gh.InputError):
            answer(call, [device.put(each * 1j) for each in call.arrays])


def _placed(device, value):
    if isinstance(value, list | tuple):
        return type(value)(_placed(device, each) for each in value)
    return device.put(value) if isinstance(value, np.ndarray) else value


@each_call
def test_no_keyword_is_ignored(device, call):
    for name, change in call.changes.items():
        company, value = change if isinstance(change, With) else ({}, change)
        company, arrays = dict(company), list(call.arrays)
        value = value() if inspect.isfunction(value) else value
        if company.pop("stacked", False):
            arrays = [np.stack([each, each.T, each[::-1]]) for each in arrays]
        if company.pop("emptied", False):
            arrays[0] = arrays[0] * False
        differs = False
        for each in (arrays, arrays[::-1])[: 1 + company.pop("swapped", False)]:
            with gh.use_device("cpu"):
                before, after = (
                    answer(call, each, **company),
                    answer(call, each, **company | {name: value}),
                )
            differs |= len(before) != len(after) or any(
                a.dtype != b.dtype or not np.array_equal(a, b, equal_nan=True)
                for a, b in zip(before, after, strict=True)
            )
            if name != "tracker" and device.name != "cpu":
                keywords = {
                    key: _placed(device, given) for key, given in (company | {name: value}).items()
                }
                assert_alike(
                    answer(call, _placed(device, each), **keywords),
                    after,
                    1e-6 if name == "dtype" else 1e-12,
                    name,
                )
        assert differs, name
        with contextlib.suppress(gh.InputError):
            answer(call, arrays, **company | {name: "nonsense"})
            assert isinstance(value, bool), f"{name} took nonsense"


def test_eight_threads_at_once(hardware):
    expected = [on_the_cpu(call) for call in CALLS]

    def work(seed):
        for index in np.random.default_rng(seed).permutation(len(CALLS)):
            assert_alike(
                answer(CALLS[index], list(map(hardware.put, CALLS[index].arrays))), expected[index]
            )

    with ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(work, range(8)))) == 8


def test_memory_is_flat_over_1000_calls(hardware):
    calls = [(call, list(map(hardware.put, call.arrays))) for call in CALLS]

    def held_after(rounds):
        for call, arrays in calls * rounds:
            answer(call, arrays)
        gc.collect()
        pool = hardware.xp.get_default_memory_pool().used_bytes() if hardware.name == "gpu" else 0
        return tracemalloc.get_traced_memory()[0] + pool

    held_after(1)
    tracemalloc.start()
    before, after = held_after(2), held_after(-(-1000 // len(calls)))
    tracemalloc.stop()
    assert after - before < 100_000
