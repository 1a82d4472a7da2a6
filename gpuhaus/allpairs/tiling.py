"""Cut a matrix of pairs into tiles. Where a collection meets itself, `columns` is None."""

from collections.abc import Iterator
from typing import NamedTuple


def blocks(count: int, size: int) -> list[slice]:
    """Runs of `size` images, and one of the rest."""
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def pair_count(rows: int, columns: int | None) -> int:
    return rows * (rows - 1) // 2 if columns is None else rows * columns


class Tile(NamedTuple):
    place: tuple[int, int]  # in blocks
    rows: slice
    columns: slice
    is_diagonal: bool = False  # its rows are its columns

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    @property
    def pairs(self) -> int:
        rows, columns = self.shape
        return pair_count(rows, None if self.is_diagonal else columns)


def tiles(rows: int, columns: int | None, height: int, width: int) -> Iterator[Tile]:
    """Every tile. Of one collection: first those on the diagonal, then those above it."""
    down = blocks(rows, height)
    across = down if columns is None else blocks(columns, width)
    if columns is None:
        yield from (Tile((i, i), block, block, True) for i, block in enumerate(down))
    for i, block in enumerate(down):
        for j in range(i + 1 if columns is None else 0, len(across)):
            yield Tile((i, j), block, across[j])
