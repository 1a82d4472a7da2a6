"""One self-contained HTML page of queries, their matches and the maps behind the scores."""
