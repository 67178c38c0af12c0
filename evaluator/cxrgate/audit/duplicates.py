"""Finding copies among fingerprints: an index proposes pairs, and each is then verified."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cxrgate.audit.fingerprints import BLOCKS_A_SIDE, NO_PEAK, Fingerprints

Rows = NDArray[np.void]
Indices = NDArray[np.intp]
Keys = NDArray[np.uint64]

LEAST_SIMILARITY = 0.5
_LEAST_CELLS, _LEAST_REGIONS = 10, 12  # with fewer, chance could reach the threshold
_TABLES = 1024
# The share of unrelated pairs that meet in some table, by the number of blocks in a key.
_CHANCE = {6: 8e-5, 7: 5e-6, 8: 3e-7}
_NEIGHBOURHOOD = 3  # a key's blocks lie within a square this wide, so that clipping elsewhere spares it
_MOST_PARTNERS = 16  # for one image in one table; a frame or label that many images share makes a crowd
_PAIRS_A_BATCH = 8192


@dataclass(frozen=True)
class Duplicate:
    first: str
    second: str
    exact: bool  # the same rendered pixels, whatever the files' format and metadata
    similarity: float  # from LEAST_SIMILARITY to 1


def find_duplicates(images: Fingerprints, others: Fingerprints | None = None) -> list[Duplicate]:
    """Copies within `images`, the earlier path first; or, with `others`, from `images` (first) to `others` (second).

    An image with very many copies is paired with some of them, so take a chain of pairs as one group.
    """
    targets = others or images
    firsts, seconds = candidate_pairs(images.rows, others.rows if others else None)
    found = []
    for start in range(0, len(firsts), _PAIRS_A_BATCH):
        batch = slice(start, start + _PAIRS_A_BATCH)
        left, right = images.rows[firsts[batch]], targets.rows[seconds[batch]]
        exact = (left["digest"] == right["digest"]).all(axis=1)
        scores = np.where(exact, 1.0, similarity(left, right))
        for pair in np.flatnonzero(scores >= LEAST_SIMILARITY):
            first, second = images.paths[firsts[start + pair]], targets.paths[seconds[start + pair]]
            found.append(Duplicate(first, second, bool(exact[pair]), float(scores[pair])))
    return found


def similarity(left: Rows, right: Rows) -> NDArray[np.float64]:
    """(agreeing - disagreeing) / all, over the signs that are strong in both, in the median region.

    A region is the 64 cells of one word. The median keeps a label that two images share from making them copies.
    """
    shared = left["strong"] & right["strong"]
    cells = np.bitwise_count(shared).astype(np.float64)
    balance = cells - 2.0 * np.bitwise_count((left["signs"] ^ right["signs"]) & shared)
    usable = cells >= _LEAST_CELLS
    ranked = np.sort(np.where(usable, balance / np.maximum(cells, 1), np.inf), axis=1)
    regions, pairs = usable.sum(axis=1), np.arange(len(ranked))
    median = (ranked[pairs, (regions - 1) // 2] + ranked[pairs, regions // 2]) / 2
    return np.where(regions >= _LEAST_REGIONS, np.abs(median), 0.0)  # inversion flips every sign


def candidate_pairs(rows: Rows, others: Rows | None = None) -> tuple[Indices, Indices]:
    """The pairs of row numbers that share a key in any table, sorted, each once."""
    if others is None:
        length = _key_length(len(rows), len(rows) ** 2 // 2)
        joins = (_join_within(*table) for table in _tables(rows, length))
    else:
        length = _key_length(len(rows) + len(others), len(rows) * len(others))
        joins = (_join_between(*a, *b) for a, b in zip(_tables(rows, length), _tables(others, length), strict=True))
    width = max(1, len(rows if others is None else others))
    pairs = np.empty(0, np.intp)
    pending: list[Indices] = []
    for firsts, seconds in joins:
        pending.append(firsts * width + seconds)
        # A copy turns up in most tables, so repeats are dropped before they pile up.
        if sum(map(len, pending)) > max(2**20, len(pairs)):
            pairs, pending = _distinct([pairs, *pending]), []
    return np.divmod(_distinct([pairs, *pending]), width)


def _key_length(images: int, pairs: int) -> int:
    """The shortest key, so the least likely to miss a copy, that brings under one chance candidate an image."""
    return next((length for length, chance in _CHANCE.items() if pairs * chance <= images), max(_CHANCE))


def _distinct(parts: list[Indices]) -> Indices:
    values = np.sort(np.concatenate(parts))
    distinct: Indices = values[np.diff(values, prepend=-1) != 0]
    return distinct


def _tables(rows: Rows, key_length: int) -> Iterator[tuple[Keys, Indices]]:
    """Each table's keys in order, with their row numbers. The first holds the digests."""
    digests = rows["digest"][:, 0]
    order = digests.argsort(kind="stable")
    yield digests[order], order

    peaks = np.ascontiguousarray(rows["peaks"].T)
    for blocks in _key_blocks(key_length):
        chosen = peaks[blocks]
        numbers = np.flatnonzero(chosen.max(axis=0) != NO_PEAK)
        keys = np.zeros(len(rows), np.uint64)
        # Signs are taken relative to the first, so that an inverted copy has the same key.
        for peak in chosen ^ (chosen[0] & 1):
            keys <<= np.uint64(5)
            keys |= peak
        # With the row number in the low bits, a plain sort does the work of a far slower stable argsort.
        row_bits = np.uint64(64 - 5 * key_length)
        packed = np.sort(keys[numbers] << row_bits | numbers.astype(np.uint64))
        yield packed >> row_bits, (packed & np.uint64(2 ** int(row_bits) - 1)).astype(np.intp)


def _key_blocks(key_length: int) -> Iterator[Indices]:
    grid = np.arange(BLOCKS_A_SIDE**2).reshape(BLOCKS_A_SIDE, BLOCKS_A_SIDE)
    squares = np.lib.stride_tricks.sliding_window_view(grid, (_NEIGHBOURHOOD,) * 2).reshape(-1, _NEIGHBOURHOOD**2)
    random = np.random.RandomState(0)  # unlike default_rng, its stream is the same in every NumPy release
    for table in range(_TABLES):
        yield random.permutation(squares[table % len(squares)])[:key_length]


def _join_within(keys: Keys, numbers: Indices) -> tuple[Indices, Indices]:
    places = np.flatnonzero(keys[1:] == keys[:-1])
    return _partners(numbers[places], numbers, places + 1, keys.searchsorted(keys[places], "right"))


def _join_between(keys: Keys, numbers: Indices, other_keys: Keys, other_numbers: Indices) -> tuple[Indices, Indices]:
    return _partners(numbers, other_numbers, other_keys.searchsorted(keys), other_keys.searchsorted(keys, "right"))


def _partners(firsts: Indices, seconds: Indices, starts: Indices, stops: Indices) -> tuple[Indices, Indices]:
    """Each of `firsts` with the leading part of its own `seconds[start:stop]`."""
    counts = np.minimum(stops - starts, _MOST_PARTNERS)
    places = np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)
    return np.repeat(firsts, counts), seconds[places]
