"""Stores from the library: every way of running gives what one call in memory gives."""

import os
import shutil
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import gpuhaus as gh
from gpuhaus import jobs, synthetic
from gpuhaus.jobs import images, results

zarr = pytest.importorskip("zarr")

PRINTS = synthetic.prints(50, 21)
PRINTS[30] = PRINTS[41] = PRINTS[2]  # ties


def chunk_files(store, *arrays):
    return sorted(p for name in arrays for p in (store / name / "c").rglob("*") if p.is_file())


@pytest.mark.parametrize("keep", ["top", "scores", "histograms"])
@pytest.mark.parametrize("other", [None, PRINTS[20:43]], ids=["itself", "two"])
def test_shards_of_any_count_finish_a_run(device, tmp_path, keep, other):
    options = {"store": tmp_path / "s", "keep": keep, "tile": 16, "window": 6}
    with gh.use_device("cpu" if device.name == "cpu" else "cuda"):
        run = jobs.run_pairs(PRINTS, other, shard=(1, 3), **options)
        assert 0.2 < run.status().done / run.status().total < 0.45 and run.status().rate > 0
        with pytest.raises(gh.UnfinishedError):
            run.top(1, slice(0, 1))
        for shard in ((0, 2), (1, 2)):
            jobs.run_pairs(PRINTS, other, shard=shard, **options)
    with gh.use_device("cpu"):
        gallery = gh.Gallery(PRINTS if other is None else other, window=6)
        expected = gallery.search(None if other is None else PRINTS)
        histograms = gh.pairwise_histograms(PRINTS, other, window=6)
    assert_array_equal(jobs.open_run(tmp_path / "s").top(10), expected)
    assert_array_equal(run.top(3, slice(15, 34)), [each[15:34, :3] for each in expected])
    assert_array_equal(run.neighbour_graph(10).indices, expected[1].ravel())
    if keep != "top":
        assert_array_equal(
            run.scores(slice(9, 40), slice(-20, None)), (histograms @ range(4) / 21**2)[9:40, -20:]
        )
    if keep == "histograms":
        assert_array_equal(run.histograms(), histograms)


@pytest.mark.parametrize("keep", ["top", "histograms"])
def test_blank_images_match_nothing(tmp_path, keep):
    masks = PRINTS[:12].copy()
    masks[1], masks[4:8] = True, False
    run, kept = (
        jobs.run_pairs(masks, store=tmp_path / "s", keep=keep, tile=4),
        np.array([0, 2, 3, 8, 9, 10, 11]),
    )
    scores, indices = gh.Gallery(masks[kept]).search(k=6)
    assert_array_equal(run.top(6)[0][kept], scores)
    assert_array_equal(run.top(6)[1][kept], kept[indices])
    assert (run.top(7)[1][:, 6] == -1).all() and (run.top(6)[1][4:8] == -1).all()
    assert run.left_out()["blank"] == ["1", "4", "5", "6", "7"]


@pytest.mark.parametrize("keep", ["top", "scores"])
def test_damage_anywhere_is_refused_or_mended(tmp_path, keep):
    np.save(stack := tmp_path / "x.npy", PRINTS)
    sound, store, rng = tmp_path / "sound", tmp_path / "s", np.random.default_rng(0)
    jobs.run_pairs(stack, store=sound, keep=keep, tile=32, shard=(0, 2))
    for _ in range(2):  # half done, then finished
        expected = gh.Gallery(PRINTS).search()
        for path in (path for path in sorted(sound.rglob("*")) if path.is_file()):
            whole = bytearray(path.read_bytes())
            whole[rng.integers(len(whole))] ^= 1 << rng.integers(8)
            for damaged in (whole, whole[: len(whole) // 2], b""):
                shutil.rmtree(store, ignore_errors=True)
                shutil.copytree(sound, store)
                (store / path.relative_to(sound)).write_bytes(damaged)
                for attempt in (
                    jobs.open_run,
                    lambda s: jobs.run_pairs(stack, store=s, keep=keep, tile=32),
                ):
                    try:
                        assert_array_equal(attempt(store).top(10), expected)
                    except gh.InputError as error:
                        is_vital = path.name == "zarr.json" or "x_inputs" in path.parts
                        assert attempt is jobs.open_run or (
                            is_vital and "cannot read" in str(error)
                        )
        jobs.run_pairs(stack, store=sound, keep=keep, tile=32)


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    calls, replace = Counter(), os.replace

    def filling(source, target):
        calls["writes"] += 1
        if calls["writes"] > 22:
            raise OSError(28, "No space left on device")
        replace(source, target)

    with (
        monkeypatch.context() as patch,
        pytest.raises(OSError, match=r"cannot write .*No space left"),
    ):
        patch.setattr(os, "replace", filling)
        jobs.run_pairs(PRINTS, store=tmp_path / "s", tile=10)
    assert jobs.open_run(tmp_path / "s").status().done > 0
    assert_array_equal(
        jobs.run_pairs(PRINTS, store=tmp_path / "s", tile=10).top(), gh.Gallery(PRINTS).search()
    )


def test_a_run_that_cannot_fit_is_refused(tmp_path):
    huge = np.broadcast_to(PRINTS[0], (30_000_000, 21, 21))
    with pytest.raises(gh.TooLargeError, match="keep only the top"):
        jobs.run_pairs(huge, store=tmp_path / "s", keep="histograms")
    assert not any(tmp_path.iterdir())


def test_changes_are_refused_by_name(tmp_path):
    folder, store = tmp_path / "p", tmp_path / "s"
    folder.mkdir()
    for index, mask in enumerate(PRINTS[:6]):
        Image.fromarray(mask).save(folder / f"{index}.bmp")
    jobs.run_pairs(folder, store=store, tile=2, shard=(0, 2))
    moved = shutil.copytree(folder, tmp_path / "moved", copy_function=shutil.copy)
    jobs.run_pairs(moved, store=store, tile=2, shard=(0, 2))
    with pytest.raises(gh.InputError, match="window 10, not 8"):
        jobs.run_pairs(folder, store=store, tile=2, window=8)
    with pytest.raises(gh.InputError, match="it has pictures, not a stack"):
        jobs.run_pairs(PRINTS[:6], store=store, tile=2)
    before = (folder / "3.bmp").stat()
    Image.fromarray(PRINTS[9]).save(folder / "3.bmp")
    os.utime(folder / "3.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(gh.InputError, match=r"3\.bmp has changed"):
        jobs.run_pairs(folder, store=store, tile=2)
    (moved / "4.bmp").unlink()
    with pytest.raises(gh.InputError, match=r"4\.bmp is gone"):
        jobs.run_pairs(moved, store=store, tile=2)
    jobs.run_pairs(PRINTS[:6], store=tmp_path / "t")
    with pytest.raises(gh.InputError, match="image 5 of the array has changed"):
        jobs.run_pairs(PRINTS[[0, 1, 2, 3, 4, 9]], store=tmp_path / "t")
    with pytest.raises(gh.InputError, match="not a gpuhaus store"):
        jobs.run_pairs(PRINTS, store=folder)


def test_a_bad_picture_can_be_replaced_and_touched_files_are_read_once(tmp_path, monkeypatch):
    monkeypatch.setattr("gpuhaus.io.choosing._SAMPLE", 1)
    for index in range(6):
        Image.fromarray(PRINTS[index]).save(tmp_path / f"{index}.png")
    whole = (tmp_path / "5.png").read_bytes()
    (tmp_path / "5.png").write_bytes(b"junk")
    options = {"store": tmp_path / "s", "tile": 2, "foreground": "light"}
    with pytest.raises(gh.InputError, match=r"5\.png"):
        jobs.run_pairs(tmp_path, **options)
    (tmp_path / "5.png").write_bytes(whole)
    for _ in range(2):
        assert_array_equal(
            jobs.run_pairs(tmp_path, **options).top(), gh.Gallery(PRINTS[:6]).search(k=5)
        )
    monkeypatch.setattr(Image, "open", None)
    assert jobs.run_pairs(tmp_path, **options).status().finished


def test_lost_masks_are_made_again_only_from_the_same_images(tmp_path):
    jobs.run_pairs(PRINTS, store=tmp_path / "s", shard=(0, 2))
    (tmp_path / "s/x/c/0/0").write_bytes(b"")
    with pytest.raises(gh.InputError, match="from 0 to 31 has changed"):
        jobs.run_pairs(PRINTS[[1, 0, *range(2, 50)]], store=tmp_path / "s")
    assert_array_equal(
        jobs.run_pairs(PRINTS, store=tmp_path / "s").top(), gh.Gallery(PRINTS).search()
    )


def write_pictures(folder, masks):
    folder.mkdir(exist_ok=True)
    for index, mask in enumerate(masks):
        Image.fromarray(mask).save(folder / f"{index}.bmp")
    return folder


def write_stack(path, masks):
    np.save(path.with_suffix(".npy"), masks)
    return path.with_suffix(".npy")


@pytest.mark.parametrize("write", [write_pictures, write_stack, lambda _, masks: masks])
def test_a_store_belongs_to_its_inputs_before_it_has_read_them(tmp_path, monkeypatch, write):
    options = {"store": tmp_path / "s", "tile": 3, "foreground": "light"}
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(images, "rows_of", None)
        jobs.run_pairs(write(tmp_path / "a", PRINTS[:6]), **options)
    with pytest.raises(gh.InputError, match="has changed"):
        jobs.run_pairs(write(tmp_path / "b", PRINTS[6:12]), **options)
    run = jobs.run_pairs(write(tmp_path / "copy", PRINTS[:6].copy()), **options)
    assert_array_equal(run.top(), gh.Gallery(PRINTS[:6]).search())


@pytest.mark.parametrize("write", [write_pictures, write_stack])
@pytest.mark.parametrize("stage", ["reading_progress", "progress"])
def test_inputs_that_are_rewritten_during_the_run(tmp_path, write, stage):
    options = {"store": tmp_path / "s", "tile": 3, "foreground": "light"}
    source = write(tmp_path / "a", PRINTS[:6])

    def rewrite(done, total):
        if stage == "progress" or done >= 3:
            write(tmp_path / "a", PRINTS[[0, 1, 2, 3, 4, 9]])

    with gh.use_threads(1), pytest.raises(gh.InputError, match="has changed"):
        jobs.run_pairs(source, **options, **{stage: rewrite})
    assert jobs.open_run(tmp_path / "s").status().finished == (stage == "progress")
    run = jobs.run_pairs(write(tmp_path / "a", PRINTS[:6]), **options)
    assert_array_equal(run.top(), gh.Gallery(PRINTS[:6]).search())


def test_skip_bad_looks_past_a_sample_of_bad_files(tmp_path, monkeypatch):
    monkeypatch.setattr("gpuhaus.io.choosing._SAMPLE", 4)
    folder = write_pictures(tmp_path / "p", PRINTS[:8])
    for index in range(0, 8, 2):
        (folder / f"{index}.bmp").write_bytes(b"")
    run = jobs.run_pairs(folder, store=tmp_path / "s", skip_bad=True)
    assert run.left_out()["skipped"] == ["0.bmp", "2.bmp", "4.bmp", "6.bmp"]
    assert_array_equal(run.top(3).scores[1::2], gh.Gallery(PRINTS[1:8:2]).search().scores)


def test_every_kind_of_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    masks, pages = PRINTS[:9], [Image.fromarray(~mask) for mask in PRINTS[:9]]
    np.save("x.npy", masks * np.uint8(255))
    np.save("grey.npy", np.where(masks, 40, 200 + np.arange(21)).astype(">u2"))
    zarr.create_array("x.zarr", data=masks, chunks=(4, 21, 21))
    pages[0].save("x.tif", save_all=True, append_images=pages[1:], compression="group4")
    (tmp_path / "p").mkdir()
    for index, page in enumerate(pages):
        page.save(f"p/{index}.png")
    (tmp_path / "x.txt").write_text(
        "\ufeff" + "".join(f"p\\{index}.png\r\n\r\n" for index in range(9))
    )
    lasts = {
        "x.npy": "8",
        "grey.npy": "8",
        "x.zarr": "8",
        "x.tif": "x.tif#9",
        "p": "8.png",
        "x.txt": "p/8.png",
    }
    for name, last in lasts.items():
        run = jobs.run_pairs(name, store=f"{name}.run", keep="scores", tile=4)
        assert_array_equal(run.scores(), gh.pairwise_distances(masks), err_msg=name)
        assert run.query_names[-1] == last


def test_an_odd_size_outside_the_sample_changes_the_fit(tmp_path, monkeypatch):
    monkeypatch.setattr("gpuhaus.io.choosing._SAMPLE", 2)
    for index in range(6):
        Image.fromarray(PRINTS[index, : 21 - (index == 4)]).save(tmp_path / f"{index}.png")
    assert jobs.run_pairs(tmp_path, store=tmp_path / "s").preprocessing.fit == "moments"


def test_all_of_a_nodes_gpus_are_used(cuda, tmp_path, monkeypatch):
    if (count := cuda.xp.cuda.runtime.getDeviceCount()) < 2:
        pytest.skip("needs two GPUs")
    used, compute = Counter(), results.Tiles.compute

    def counting(self, tile, device, check_stop):
        used[device.gpu] += 1
        compute(self, tile, device, check_stop)

    monkeypatch.setattr(results.Tiles, "compute", counting)
    with gh.use_device("cuda"):
        run = jobs.run_pairs(PRINTS, store=tmp_path / "s", tile=8)
    assert len(used) == count and used.total() == 28
    assert_array_equal(run.top(), gh.Gallery(PRINTS).search())


def test_a_top_store_grows_with_the_images(tmp_path):
    sizes = []
    for count in (200, 800):
        jobs.run_pairs(synthetic.prints(count, 16), store=(store := tmp_path / str(count)))
        sizes.append(sum(path.stat().st_size for path in chunk_files(store, "x", "top", "parts")))
    assert sizes[1] < 4.4 * sizes[0]
