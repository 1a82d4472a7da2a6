"""The GPU baselines: the same jobs composed from CuPy and cupyx calls. The fastest counts.

Each takes its array module, so that it can be checked with NumPy and SciPy.
"""

import numpy as np

_PIXELS_PER_BATCH = 2**28


def _best(xp, totals, k):
    return xp.argsort(xp.concatenate(totals), axis=1)[:, :k]


def top_k_by_filters(xp, ndimage, x, y, window, k):
    """Maximum filters over stacks of byte images."""

    def dilated(masks, side):
        return ndimage.maximum_filter(
            masks, (1,) * (masks.ndim - 2) + (side, side), mode="constant"
        )

    x, y = x.view(np.uint8), y.view(np.uint8)
    levels = range((window + 1) // 2)
    far_x, far_y = ([1 - dilated(stack, 2 * level + 1) for level in levels] for stack in (x, y))
    batch, totals = max(1, _PIXELS_PER_BATCH // y.size), []
    for start in range(0, len(x), batch):
        part, total = slice(start, start + batch), 0
        for level in levels:
            apart = (x[part, None] & far_y[level]) | (y & far_x[level][part, None])
            total = total + dilated(apart, window - 2 * level).sum(axis=(2, 3), dtype=np.int32)
        totals.append(total)
    return _best(xp, totals, k)


def top_k_by_words(xp, _ndimage, x, y, window, k):
    """gpuhaus's own algorithm in array operations, for rows that fit one 64-bit word."""

    def dilated(words, side):
        words = words.copy()
        for reach, forward in ((side // 2, True), ((side - 1) // 2, False)):
            done = 0
            while done < reach:
                by = min(done + 1, reach - done)
                if forward:
                    words |= words << np.uint64(by)
                    words[..., by:] = words[..., by:] | words[..., :-by]
                else:
                    words |= words >> np.uint64(by)
                    words[..., :-by] = words[..., :-by] | words[..., by:]
                done += by
        return words

    places = xp.arange(64, dtype=np.uint64)
    x, y = ((stack.astype(np.uint64) << places).sum(axis=2) for stack in (x, y))
    levels = range((window + 1) // 2)
    far_x, far_y = ([~dilated(stack, 2 * level + 1) for level in levels] for stack in (x, y))
    batch, totals = max(1, _PIXELS_PER_BATCH // 8 // y.size), []
    for start in range(0, len(x), batch):
        part, total = slice(start, start + batch), 0
        for level in levels:
            apart = (x[part, None] & far_y[level]) | (y & far_x[level][part, None])
            counts = xp.bitwise_count(dilated(apart, window - 2 * level))
            total = total + counts.sum(axis=2, dtype=np.int32)
        totals.append(total)
    return _best(xp, totals, k)


def most_information(xp, x, y):
    """Each uint8 frame's peak, from one histogram of all the frames and two cumulative sums."""

    def n_log_n(n):
        return n * xp.log(xp.maximum(n, 1))

    frames = xp.arange(len(x), dtype=np.int32)[:, None, None]
    cells = (frames << 16) | (x.astype(np.int32) << 8) | y
    joint = xp.bincount(cells.ravel(), minlength=len(x) << 16).reshape(-1, 256, 256)
    both = joint[:, ::-1, ::-1].cumsum(1).cumsum(2).astype(np.float64)
    n, in_x, in_y = x[0].size, both[:, :, -1:], both[:, -1:]
    surface = (
        n_log_n(both)
        + n_log_n(in_x - both)
        + n_log_n(in_y - both)
        + n_log_n(n - in_x - in_y + both)
    )
    surface -= n_log_n(in_x) + n_log_n(n - in_x) + n_log_n(in_y) + n_log_n(n - in_y)
    return surface.max(axis=(1, 2)) / n + np.log(n)
