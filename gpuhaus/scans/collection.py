"""The inks of a collection, with their points and signatures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpuhaus._backend.cpu.points import Points
from gpuhaus._backend.threads import for_each
from gpuhaus._core import require_memory
from gpuhaus._core.progress import Counter, Progress
from gpuhaus.errors import InputError
from gpuhaus.io import opencv
from gpuhaus.io.inks import Ink, digest_of
from gpuhaus.scans import outlines
from gpuhaus.scans.points import find_points, unit_of

_DESCRIBED_BYTES = 2**15  # for a picture, while its points are gathered
_SIGNATURE_SHAPE = 2 * outlines.RINGS, outlines.HARMONICS, 2


class Scans:
    """Pictures for a search in any pose. Later ones may not be described yet, nor grouped.

    Attributes
    ----------
    points, signatures
        Of the first pictures, and after `describe` of all.
    groups : array
        For the first pictures, the numbers that they were given, or -1.
    """

    def __init__(self, inks: Sequence[Ink]) -> None:
        self.inks = list(inks)
        self.points = Points(
            np.zeros(0, np.int64), np.zeros(0, np.uint32), np.zeros(1, np.int64), np.zeros(0, "f4")
        )
        self.signatures = np.zeros((0, *_SIGNATURE_SHAPE), np.int8)
        self.groups = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self.inks)

    def digests(self) -> np.ndarray:
        """0 for a blank picture, which matches nothing."""
        return np.array([ink.digest for ink in self.inks], np.int64)

    def pixels(self, index: int) -> np.ndarray:
        ink = self.inks[index]
        if not ink.digest:
            return np.zeros((1, 1), np.uint8)
        if digest_of(ink.jpeg) != ink.digest:  # a large file's inks are checked as they are used
            raise InputError(f"picture {index + 1} of a saved gallery is damaged; index it again")
        return ink.pixels()

    def frames(self) -> np.ndarray:
        """(n, 3, 3): the maps from each ink's (x, y) to its picture's."""
        frames = np.tile(np.eye(3), (len(self), 1, 1))
        frames[:, [0, 1, 0, 1], [2, 2, 0, 1]] = [ink.frame for ink in self.inks]
        return frames

    def points_of(self, pictures: Sequence[int] | np.ndarray) -> Points:
        codes, places, starts, units = self.points
        parts = [slice(starts[index], starts[index + 1]) for index in pictures]
        own = (
            np.concatenate([each[:0], *(each[part] for part in parts)]) for each in (codes, places)
        )
        ends = np.cumsum([0, *(part.stop - part.start for part in parts)])
        return Points(next(own), next(own), ends, units[list(pictures)])

    def _append(self, parts: Sequence[Points], signatures: Sequence[np.ndarray]) -> None:
        codes, places, starts, units = zip(self.points, *parts, strict=True)
        sizes = np.concatenate([[0], *map(np.diff, starts)])
        joined = np.concatenate(codes), np.concatenate(places), sizes.cumsum()
        self.points = Points(*joined, np.concatenate(units))
        self.signatures = np.concatenate([self.signatures, *signatures])

    def describe(self, progress: Progress | None = None) -> None:
        """Find the points and the signature of each picture that has none yet."""
        first = len(self.signatures)
        if not (count := len(self) - first):
            return
        require_memory(count * _DESCRIBED_BYTES, f"the points of {count:,} pictures", "split them")
        points: list[Any] = [None] * count
        signatures = np.empty((count, *_SIGNATURE_SHAPE), np.int8)
        counter = Counter(progress, count)

        def describe_one(place: int) -> None:
            ink = self.pixels(first + place)
            codes, places = find_points(ink)
            units = np.array([unit_of(ink.shape)], np.float32)
            points[place] = Points(codes, places, np.array([0, len(codes)]), units)
            view = outlines.view_of(ink, outlines.view_frame(ink, upright=False))
            signatures[place] = outlines.signature_of(view)
            counter.add(1)

        with opencv.one_thread():
            for_each(describe_one, range(count))
        self._append(points, [signatures])

    def extended(self, more: "Scans", chosen: Sequence[int] | None = None) -> "Scans":
        """With some of another collection's pictures at its end, and by default all."""
        chosen = range(len(more)) if chosen is None else chosen
        whole = Scans([*self.inks, *(more.inks[index] for index in chosen)])
        whole.points = self.points
        whole.signatures = self.signatures
        whole.groups = self.groups
        if len(self.signatures) == len(self) and len(more.signatures) == len(more):
            whole._append([more.points_of(chosen)], [more.signatures[list(chosen)]])
        return whole

    def arrays(self) -> dict[str, Any]:
        """What a gallery's file holds of it. The inks are a list of parts."""
        self.describe()
        for index in range(len(self)):
            if isinstance(self.inks[index].jpeg, np.ndarray):
                self.pixels(index)  # so that damage does not get a new checksum
        jpegs, frames, digests = zip(*self.inks, strict=True)
        return {
            "inks": list(jpegs),
            "ink_ends": np.cumsum(list(map(len, jpegs))),
            "ink_frames": np.array(frames),
            "ink_digests": np.array(digests),
            **{f"point_{name}": array for name, array in self.points._asdict().items()},
            "signatures": self.signatures,
            "groups": self.groups,
        }

    @classmethod
    def from_arrays(cls, saved: Mapping[str, np.ndarray]) -> "Scans":
        ends = saved["ink_ends"].tolist()
        jpegs = (saved["inks"][start:end] for start, end in zip([0, *ends], ends, strict=False))
        frames = map(tuple, saved["ink_frames"].tolist())
        scans = cls(list(map(Ink, jpegs, frames, saved["ink_digests"].tolist())))
        empty = (*scans.points, scans.signatures)
        scans.points = Points(*(saved[f"point_{name}"] for name in Points._fields))
        scans.signatures = saved["signatures"]
        scans.groups = saved["groups"]
        codes, places, starts, units = scans.points
        sizes = np.diff(starts)
        # The loops that read points check no bounds.
        if (
            [each.dtype for each in (*scans.points, scans.signatures)] != [e.dtype for e in empty]
            or scans.signatures.shape != (len(scans), *_SIGNATURE_SHAPE)
            or {sizes.shape, units.shape} != {(len(scans),)}
            or {codes.shape, places.shape} != {(starts[-1],)}
            or starts[0]
            or not ((sizes >= 0) & (sizes < 2**16)).all()
            or len(scans.groups) > len(scans)
        ):
            raise ValueError("its points do not fit its pictures")
        return scans
