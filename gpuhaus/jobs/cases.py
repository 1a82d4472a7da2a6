"""Segmentation metrics in a store: one tile for each case."""

import dataclasses
import functools
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpuhaus._backend.threads import for_each, in_order
from gpuhaus._core.progress import Progress
from gpuhaus.errors import UnfinishedError
from gpuhaus.evaluation.cases import Case
from gpuhaus.evaluation.outcomes import Outcome, logged, settled, unsettled
from gpuhaus.evaluation.scoring import score_case
from gpuhaus.evaluation.settings import Settings
from gpuhaus.io import claims
from gpuhaus.jobs import identity, workers
from gpuhaus.jobs.status import Journal, Status, status_of
from gpuhaus.jobs.store import ArraySpec, Store, require_disk

_BYTES_PER_CASE = 8192
_CASES_AT_ONCE = 256


def _stamps(case: Case) -> list[list[int]]:
    return list(map(identity.stamp, case.files()))


def _digests(case: Case) -> list[str]:
    return list(map(identity.file_digest, case.files()))


def _fingerprint(case: Case) -> dict[str, Any]:
    return {"stamps": _stamps(case), "digests": _digests(case)}


def _read(store: Store, name: str, index: int) -> Any:
    text = store.read(name, index)
    return None if text is None else json.loads(text[0])


def _write(store: Store, name: str, index: int, value: Any) -> None:
    store.write(name, index, values=np.array([json.dumps(value)], np.dtypes.StringDType()))


def _score(
    store: Store, index: int, case: Case, digests: list[str], settings: Settings, folder: Path
) -> Outcome:
    """The case's paths count from `folder`, which a remote worker may not be in."""
    found = case._replace(
        predictions=[folder / path for path in case.predictions],
        references=[folder / path for path in case.references],
    )
    outcome = score_case(found, settings)
    if _digests(found) != digests:
        raise identity.changed(f"case {case.name}", store.path)
    for path in case.predictions + case.references:
        outcome.error = outcome.error.replace(str(folder / path), str(path))
    _write(store, "outcomes", index, {"inputs": digests, **dataclasses.asdict(outcome)})
    return outcome


class CaseRun:
    """The scoring of a data set of segmentations, kept in a store so that it can be resumed.

    This is ``gpuhaus masks --store``. Get one from `start`. A store belongs to the files that it
    was made for: only those of a case that has failed may be replaced.

    Attributes
    ----------
    names : list of str
        The names of its cases.
    settings : Settings
        The options that the cases are scored with.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import gpuhaus as gh
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name, mask in zip(("found", "true"), gh.synthetic.prints(2)):
    ...         np.save(f"{folder}/{name}.npy", mask)
    ...     cases = gh.evaluation.find_cases(f"{folder}/found.npy", f"{folder}/true.npy")
    ...     run = gh.jobs.CaseRun.start(f"{folder}/store", cases, gh.evaluation.Settings())
    ...     _ = run.work(cases)
    ...     run.status().finished, run.failed(), len(run.outcomes())
    (True, [], 1)
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.names = store.note("cases")
        held = {name: value for name, value in store.record["options"].items() if name != "command"}
        self.settings = Settings(**held)

    def __repr__(self) -> str:
        return f"<CaseRun of {len(self.names):,} cases, in {self.store.path}>"

    @classmethod
    def start(
        cls, path: str | os.PathLike[str], cases: Sequence[Case], settings: Settings
    ) -> "CaseRun":
        """Make a store, or open the one that these cases and settings made. No case is scored yet.

        Parameters
        ----------
        path : path
            The store's folder.
        cases : sequence of Case
            What `gpuhaus.evaluation.find_cases` returned.
        settings : Settings
            The options to score them with.

        Returns
        -------
        CaseRun
            Call its `work` to score the cases.

        Raises
        ------
        InputError
            If the store was started with other cases or settings, or the folder is not a store.
        TooLargeError
            If the store would not fit on the disk.
        """
        path = Path(path)
        options = {"command": "masks", **dataclasses.asdict(settings)}
        names = [case.name for case in cases]

        def create() -> None:
            require_disk(path, len(cases) * _BYTES_PER_CASE, len(cases), "free some")
            texts = ArraySpec((len(cases),), (1,), str, "")
            notes = {"cases": names, "inputs": list(in_order(_fingerprint, cases, _CASES_AT_ONCE))}
            Store.create(path, {"options": options}, {"outcomes": texts, "mended": texts}, notes)

        store = Store.open_or(path, create)
        # An option that the record lacks is later than the store, and must be at its default.
        defaults = dataclasses.asdict(Settings())
        held = store.record["options"]
        store.check_options({k: v for k, v in options.items() if k in held or v != defaults[k]})
        identity.check_names(store.note("cases"), names, store.path)
        return cls(store)

    def _saved(self, index: int) -> dict[str, Any] | None:
        return _read(self.store, "outcomes", index)

    def _check(self, cases: Sequence[Case]) -> tuple[list[list[str]], list[int]]:
        """Refuse changed files, in any shard. Returns the digests, and the mended cases."""
        store = self.store
        held = store.note("inputs") if "inputs" in store.record["arrays"] else None
        mended = []
        failed = functools.cache(self.failed)

        def check(index: int) -> list[str]:
            case = cases[index]
            own = None  # format 1 knows only the files of the cases that it has tried
            if held:
                own = held[index]["digests"]
                if store.has("mended", index):
                    own = _read(store, "mended", index)
                elif _stamps(case) == held[index]["stamps"]:
                    return own
            if (found := _digests(case)) == own:
                return found
            saved = self._saved(index)
            if saved and (saved["error"] or (held and case.name in failed())):
                mended.append(index)
            elif (saved["inputs"] if saved else own) not in (None, found):
                raise identity.changed(f"case {case.name}", store.path)
            return found

        return list(in_order(check, range(len(cases)), _CASES_AT_ONCE)), mended

    def _take_on(self, cases: Sequence[Case]) -> None:
        """Make the new files of failed cases the store's own, unless another job was first."""
        digests, mended = self._check(cases)
        for index in mended:
            _write(self.store, "mended", index, digests[index])
            self.store.discard("outcomes", index)  # so that they may not change again untried

    def work(
        self,
        cases: Sequence[Case],
        shard: tuple[int, int] | None = None,
        client: Any = None,
        progress: Progress | None = None,
    ) -> list[Outcome]:
        """Score the cases that are missing from the store, and those that have failed.

        Parameters
        ----------
        cases : sequence of Case
            The cases that `start` was given.
        shard : (index, count), optional
            Do only share `index` of `count` shares of the cases, from 0. By default do all.
        client : distributed.Client, optional
            Do the work on this Dask cluster, whose workers must see the same files.
        progress : callable, optional
            Called with (cases done, cases in this share).

        Returns
        -------
        list of Outcome
            The results of the cases that this call scored. `outcomes` gives them all.

        Raises
        ------
        InputError
            If a file has changed since the store was made, unless its case had failed.
        """
        own = workers.share_of(range(len(cases)), shard)
        digests, mended = self._check(cases)
        if mended and "mended" in self.store.record["arrays"]:
            claims.share_out(self.store.scratch, ["mended"], lambda _: self._take_on(cases))
        pending = [i for i in own if (saved := self._saved(i)) is None or saved["error"]]
        journal = Journal(self.store, len(own), len(own) - len(pending), progress)
        outcomes = []

        def finish(outcome: Outcome) -> None:
            outcomes.append(logged(outcome))
            journal.add(1)

        jobs = [(self.store, i, cases[i], digests[i], self.settings, Path.cwd()) for i in pending]
        if client is None:
            for_each(lambda job: finish(_score(*job)), jobs)
        else:
            for outcome in workers.on_cluster(client, _score, iter(jobs)):
                finish(outcome)
        self.store.sweep()
        return outcomes

    def status(self, *, verify: bool = False) -> Status:
        """Find how far the run has got.

        Parameters
        ----------
        verify : bool, default False
            Read every result and test its checksum. A damaged one then counts as left to do.

        Returns
        -------
        Status
            The cases that are done, failed ones included, the rate, and the time that is left.
        """
        left = [
            1 for i in range(len(self.names)) if not self.store.has("outcomes", i, verify=verify)
        ]
        return status_of(self.store, len(self.names), left, verify)

    def _scored(self) -> list[Outcome]:
        found = [saved for i in range(len(self.names)) if (saved := self._saved(i)) is not None]
        for each in found:
            del each["inputs"]
        return [Outcome(**each) for each in found]

    def failed(self) -> list[str]:
        """Name the cases that have failed so far. Their files may be replaced.

        Some failures, such as a label that may stand for void, show only once all cases are scored.

        Returns
        -------
        list of str
            The cases' names.
        """
        found = self._scored()
        doubts = unsettled(found) if len(found) == len(self.names) else [""] * len(found)
        return [each.name for each, doubt in zip(found, doubts, strict=True) if each.error or doubt]

    def outcomes(self) -> list[Outcome]:
        """Read the results of all the cases.

        Returns
        -------
        list of Outcome
            One for each case, in order, as `gpuhaus.evaluation.write_tables` takes them.

        Raises
        ------
        UnfinishedError
            If a case's result is missing or damaged.
        """
        found = self._scored()
        if missing := len(self.names) - len(found):
            raise UnfinishedError(
                f"{self.store.path} is unfinished, with {missing:,} of {len(self.names):,} cases "
                "missing or damaged; run the command that started it again"
            )
        return settled(found)
