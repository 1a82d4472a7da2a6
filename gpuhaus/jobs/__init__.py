"""Long all-pairs jobs, kept in a store on disk: resumable, and shared out by shards or by Dask."""

from gpuhaus.jobs.cases import CaseRun
from gpuhaus.jobs.reader import Run, open_run
from gpuhaus.jobs.running import run_pairs
from gpuhaus.jobs.status import Status

__all__ = ["CaseRun", "Run", "Status", "open_run", "run_pairs"]
