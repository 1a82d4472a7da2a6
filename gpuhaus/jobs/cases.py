"""Segmentation metrics in a store: one tile for each case."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpuhaus._backend.threads import for_each
from gpuhaus._core.progress import Progress
from gpuhaus.errors import InputError, UnfinishedError
from gpuhaus.evaluation.cases import Case
from gpuhaus.evaluation.scoring import Outcome, Settings, logged, score_case
from gpuhaus.io import output
from gpuhaus.jobs import images, workers
from gpuhaus.jobs.status import Journal, Status, status_of
from gpuhaus.jobs.store import ArraySpec, Store, require_disk

_BYTES_PER_CASE = 8192


def _digest(case: Case) -> list[str]:
    digests = []
    for path in case.predictions + case.references:
        try:
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        except OSError:  # the case fails, and says why
            digests.append("")
    return digests


def _score(store: Store, index: int, case: Case, settings: Settings, folder: Path) -> Outcome:
    """The case's paths count from `folder`, which a remote worker may not be in."""
    found = Case(
        case.name,
        *([folder / path for path in paths] for paths in (case.predictions, case.references)),
    )
    digest, outcome = _digest(found), score_case(found, settings)
    for path in case.predictions + case.references:
        outcome.error = outcome.error.replace(str(folder / path), str(path))
    text = json.dumps({"inputs": digest, **dataclasses.asdict(outcome)})
    store.write("outcomes", index, values=np.array([text], np.dtypes.StringDType()))
    return outcome


class CaseRun:
    """The store of `gpuhaus masks`."""

    def __init__(self, store: Store) -> None:
        self.store, self.names = store, store.note("cases")
        held = {name: value for name, value in store.record["options"].items() if name != "command"}
        self.settings = Settings(**held)

    @classmethod
    def start(
        cls, path: str | os.PathLike[str], cases: Sequence[Case], settings: Settings
    ) -> "CaseRun":
        """Make the store, or open it if it has these cases and settings."""
        path = Path(path)
        options = {"command": "masks", **dataclasses.asdict(settings)}
        names = [case.name for case in cases]
        if Store.is_at(path):
            store = Store(path)
        else:
            output.check_parent(path)
            require_disk(path, len(cases) * _BYTES_PER_CASE, len(cases), "free some")
            grids = {"outcomes": ArraySpec((len(cases),), (1,), str, "")}
            store = Store.create(path, {"options": options}, grids, {"cases": names})
        store.check_options(options)
        images.check_names(store.note("cases"), names, store.path)
        return cls(store)

    def _saved(self, index: int) -> dict[str, Any] | None:
        text = self.store.read("outcomes", index)
        return None if text is None else json.loads(text[0])

    def work(
        self,
        cases: Sequence[Case],
        shard: tuple[int, int] | None = None,
        client: Any = None,
        progress: Progress | None = None,
    ) -> list[Outcome]:
        """Score a shard's cases that are missing or that failed, and return their outcomes."""
        own, pending = workers.share_of(range(len(cases)), shard), []
        for index in own:
            if (saved := self._saved(index)) is None or saved["error"]:
                pending.append(index)
            elif saved["inputs"] != _digest(cases[index]):
                raise InputError(
                    f"case {cases[index].name} has changed since {self.store.path} scored it"
                )
        journal = Journal(self.store, len(own), len(own) - len(pending), progress)
        outcomes = []

        def finish(outcome: Outcome) -> None:
            outcomes.append(logged(outcome))
            journal.add(1)

        if client is None:
            for_each(
                lambda i: finish(_score(self.store, i, cases[i], self.settings, Path.cwd())),
                pending,
            )
        else:
            jobs = ((self.store, i, cases[i], self.settings, Path.cwd()) for i in pending)
            for outcome in workers.on_cluster(client, _score, jobs):
                finish(outcome)
        self.store.sweep()
        return outcomes

    def status(self, *, verify: bool = False) -> Status:
        left = [
            1 for i in range(len(self.names)) if not self.store.has("outcomes", i, verify=verify)
        ]
        return status_of(self.store, len(self.names), left, verify)

    def failed(self) -> list[str]:
        """The cases that the next run will try again."""
        return [name for i, name in enumerate(self.names) if (self._saved(i) or {}).get("error")]

    def outcomes(self) -> list[Outcome]:
        found = [saved for i in range(len(self.names)) if (saved := self._saved(i)) is not None]
        if missing := len(self.names) - len(found):
            raise UnfinishedError(
                f"{self.store.path} is unfinished, with {missing:,} of {len(self.names):,} cases "
                "missing or damaged; run the command that started it again"
            )
        return [
            Outcome(**{key: value for key, value in each.items() if key != "inputs"})
            for each in found
        ]
