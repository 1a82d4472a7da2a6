"""A store that is filled through an index.

The first process to get there chooses the effort, or the exact search, and records that for all.
Through the index, the unit of work is a block of queries against the whole gallery. No index is
stored: each process makes the same one from the store's masks.
"""

import secrets
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuhaus._core import HOST, Device
from gpuhaus._core.bits import Bits
from gpuhaus._core.progress import Progress, log
from gpuhaus.allpairs.comparison import Comparison
from gpuhaus.allpairs.costs import Costs
from gpuhaus.allpairs.effort import LARGEST_SAMPLE, Choice, choose_effort, sample_rows
from gpuhaus.allpairs.estimates import Estimates
from gpuhaus.allpairs.recall import repays_an_index
from gpuhaus.allpairs.shortlist import Effort, Index, Queries, reduced
from gpuhaus.allpairs.top_k import NO_MATCH
from gpuhaus.io import claims
from gpuhaus.jobs import images, workers
from gpuhaus.jobs.plan import Plan, Side
from gpuhaus.jobs.results import Tiles
from gpuhaus.jobs.status import Journal
from gpuhaus.jobs.store import ArraySpec, Store


class Decision(NamedTuple):
    """The store's `effort` array. With no sample, the search is exact."""

    pool: int = 0
    length: int = 0
    sample: int = 0
    recall: float = 1.0


def grids(plan: Plan) -> dict[str, ArraySpec]:
    """What a store holds besides its plan's arrays."""
    effort = (len(Decision._fields),)
    sample = min(plan.x.count, LARGEST_SAMPLE), plan.k
    return {
        "effort": ArraySpec(effort, effort, np.float64, -1),
        "sample": ArraySpec(sample, sample, np.int64, -1),
    }


def decision_in(store: Store) -> Decision | None:
    """None if it has yet to be made, or is damaged."""
    if not store.record["options"].get("recall"):
        return Decision()
    if (values := store.read("effort", 0)) is None:
        return None
    pool, length, sample, recall = values.tolist()
    return Decision(int(pool), int(length), int(sample), recall)


def pairs_of(plan: Plan, block: int) -> int:
    """A block's share of the job's pairs, by which work is counted."""
    rows = plan.x.in_block(block)
    return plan.pairs * rows.stop // plan.x.count - plan.pairs * rows.start // plan.x.count


def pending(tiles: Tiles, among: Sequence[int], *, verify: bool) -> list[int]:
    """The blocks of queries that are missing, or with `verify` damaged."""
    return [block for block in among if not tiles.store.has("top", block, verify=verify)]


def _usable(tiles: Tiles, side: Side) -> tuple[Bits, np.ndarray]:
    """The images that are not left out, `reduced`, and their indices."""
    parts = []
    indices = []
    for block in range(side.blocks):
        bits, left_out = images.read_block(tiles.store, side, block, tiles.preprocessing.shape)
        kept = np.flatnonzero(~left_out)
        parts.append(reduced(bits.subset(kept), side.name, tiles.plan.comparison))
        indices.append(kept + block * side.block)
    return Bits.joined(parts), np.concatenate(indices)


class _Indexed(NamedTuple):
    gallery: Index
    queries: Queries
    rows: np.ndarray  # each query's place in the store
    columns: np.ndarray  # and each indexed image's


# The index of the call that this process last worked for. A Dask worker's tasks share it.
_kept: dict[str, _Indexed] = {}
_making = threading.Lock()


def _forget(call: str) -> None:
    _kept.pop(call, None)


class _Job:
    """One call's work on a store, which may be sent to Dask's workers."""

    def __init__(self, tiles: Tiles) -> None:
        self.call = secrets.token_hex(8)
        self._tiles = tiles
        self._store = tiles.store
        self._plan = tiles.plan
        self._costs = Costs(None, tiles.plan.comparison.geometry.depth)

    def _device(self) -> Device:
        return self._plan.comparison.choose_device(HOST, self._plan.y.count, self._plan.pairs)

    def _indexed(self) -> _Indexed:
        with _making:
            if (found := _kept.get(self.call)) is None:
                _kept.clear()
                gallery, columns = _usable(self._tiles, self._plan.y)
                index = Index(gallery, self._plan.comparison, self._device())
                found = _Indexed(index, index.own, columns, columns)
                if not self._plan.within:
                    asked, rows = _usable(self._tiles, self._plan.x)
                    found = _Indexed(index, index.described(asked), rows, columns)
                _kept[self.call] = found
            return found

    def _usable_count(self, side: Side) -> int:
        shape = self._tiles.preprocessing.shape
        each = (images.read_block(self._store, side, block, shape) for block in range(side.blocks))
        return sum(int((~left_out).sum()) for _, left_out in each)

    def _choice(self) -> Choice | None:
        plan = self._plan
        geometry = plan.comparison.geometry
        queries = None if plan.within else self._usable_count(plan.x)
        is_gpu = self._device().gpu is not None
        estimates = Estimates(geometry, is_gpu, self._usable_count(plan.y), queries)
        if not repays_an_index(estimates):
            return None
        index, asked, _, _ = self._indexed()
        as_reduced = Comparison(geometry.shape, geometry.window, geometry.step)
        with index.device as device:
            packed = as_reduced.pack(index.own.images, plan.y.name, device)
        recall = self._store.record["options"]["recall"]
        return choose_effort(index, asked, packed, plan.k, recall, self._costs)

    def decide(self) -> None:
        decision = Decision()
        if choice := self._choice():
            decision = Decision(*choice.effort, len(choice.sample_keys), choice.recall)
            sample = np.full(grids(self._plan)["sample"].shape, NO_MATCH)
            sample[: decision.sample] = choice.sample_keys
            self._store.write("sample", 0, 0, values=sample)
        self._store.write("effort", 0, values=np.array(decision, np.float64))

    def search(self, block: int, decision: Decision, sample_keys: np.ndarray) -> int:
        """Write the best keys of a block. Returns its pairs."""
        plan = self._plan
        index, queries, rows, columns = self._indexed()
        own = plan.x.in_block(block)
        chosen = np.arange(*rows.searchsorted([own.start, own.stop]))
        effort = Effort(decision.pool, decision.length)
        keys = index.best_keys(queries.subset(chosen), effort, plan.k, self._costs)
        sampled = sample_rows(len(rows), decision.sample)
        _, here, there = np.intersect1d(chosen, sampled, return_indices=True)
        keys[here] = sample_keys[there]
        totals, matched = np.divmod(keys, index.size)
        top = np.full((len(own), plan.k), NO_MATCH)
        top[rows[chosen] - own.start] = totals * plan.y.count + columns[matched]
        self._store.write("top", block, values=top)
        return pairs_of(plan, block)


def _recorded(store: Store) -> tuple[Decision, np.ndarray] | None:
    """The decision and its sample's keys, if both are whole."""
    if (decision := decision_in(store)) is None:
        return None
    keys = store.read("sample", 0, 0) if decision.sample else np.empty(0, np.int64)
    return None if keys is None else (decision, keys[: decision.sample])


def _fill(job: _Job, tiles: Tiles, shard: Any, client: Any, progress: Progress | None) -> bool:
    store = tiles.store
    plan = tiles.plan

    def decide(_name: str) -> None:
        if _recorded(store) is not None:
            return
        if client is None:
            job.decide()
        else:
            list(workers.on_cluster(client, _Job.decide, iter([(job,)])))

    while (recorded := _recorded(store)) is None:
        claims.share_out(store.scratch, ["effort"], decide)
    if not recorded[0].sample:
        return False
    own = workers.share_of(range(plan.x.blocks), shard)
    if not (left := pending(tiles, own, verify=True)):
        return True
    log.info(f"searching {len(left):,} blocks of queries through an index")
    total, to_do = (sum(pairs_of(plan, block) for block in each) for each in (own, left))
    journal = Journal(store, total, total - to_do, progress)
    tasks = ((job, block, *recorded) for block in left)
    if client is None:
        for task in tasks:
            journal.add(_Job.search(*task))
    else:
        for pairs in workers.on_cluster(client, _Job.search, tasks):
            journal.add(pairs)
    return True


def fill(tiles: Tiles, shard: Any, client: Any, progress: Progress | None) -> bool:
    """Do a share of a prepared store through an index; or return False if it is to be exact."""
    job = _Job(tiles)
    try:
        is_indexed = _fill(job, tiles, shard, client, progress)
    finally:
        _forget(job.call)
    if client is not None:
        client.run(_forget, job.call, on_error="ignore")
    return is_indexed
