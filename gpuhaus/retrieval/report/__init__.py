"""One self-contained HTML page of queries, their matches and the maps behind the scores."""

from gpuhaus.retrieval.report.page import write_report

__all__ = ["write_report"]
