"""AnoGraph and AnoGraph-K, from Bhatia, Wadhwa, Kawaguchi, Shah, Yu and Hooi, "Sketch-Based Anomaly Detection in
Streaming Graphs" (KDD 2023)."""

import math
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, record_type
from netsentinel.compiled.hashing import mix
from netsentinel.detectors.base import Detector, Edges
from netsentinel.detectors.edge.dense_search import grow_from_largest, peel
from netsentinel.detectors.edge.higher_order import (
    ROWS,
    block_strength,
    clear,
    holds,
    insert,
    locate,
    new_matrices,
    scale,
)
from netsentinel.detectors.sketch import bucket

WINDOW = record_type(
    ticks="i8",
    starts="i8",  # AnoGraph-K's K, or 0 to peel
    seed="i8",
    number="i8",  # any tick in it, floor-divided by `ticks`
    edges="i8",
    next_search="i8",  # at this many edges
)
PAIR = record_type(src="i8", dst="i8", votes="i8", window="i8")
# A search is due when the window has grown by this share, and by this many edges. That bounds its cost an edge.
SEARCH_GROWTH, SEARCH_GAP = 0.25, 64


class Windows(NamedTuple):
    """One entry for each window that has edges."""

    first_edge: Array  # its position in the batch
    density: Array


class DenseBlock(NamedTuple):
    """Hosts come busiest first."""

    density: float
    sources: Array
    destinations: Array


@helper
def _is_over(window: Record, tick: int) -> bool:
    return tick // window.ticks > window.number


@helper
def _open(window: Record, matrices: Array, tick: int) -> None:
    window.number, window.edges, window.next_search = tick // window.ticks, 0, SEARCH_GAP
    for matrix in matrices:
        scale(matrix, 0.0)
        clear(matrix.densest)


@kernel
def _search(window: Record, matrices: Array) -> float:
    """Find each matrix's dense block, and return the least of their densities."""
    least = math.inf
    for matrix in matrices:
        least = min(least, grow_from_largest(matrix, window.starts) if window.starts else peel(matrix))
    return math.sqrt(least)


@kernel
def _sketch_window(window: Record, matrices: Array, src: Array, dst: Array, tick: Array, first: int) -> int:
    """Sketch the window that begins at the edge `first`, and return where the next begins."""
    _open(window, matrices, tick[first])
    for edge in range(first, len(tick)):
        if _is_over(window, tick[edge]):
            return edge
        for index in range(len(matrices)):
            row, column = locate(matrices, index, window.seed, src[edge], dst[edge])
            insert(matrices[index], row, column, 1.0)
    return len(tick)


@helper
def _vote(window: Record, pairs: Array, src: int, dst: int) -> None:
    """Boyer and Moore's majority vote: a slot ends up with any pair that has most of the slot's edges."""
    pair = pairs[bucket(mix(mix(window.seed, src), dst), 0, len(pairs))]
    if pair.votes == 0 or pair.window != window.number:
        pair.src, pair.dst, pair.votes, pair.window = src, dst, 1, window.number
    else:
        pair.votes += 1 if pair.src == src and pair.dst == dst else -1


@kernel
def _score(window: Record, matrices: Array, pairs: Array, src: Array, dst: Array, tick: Array, scores: Array) -> None:
    for edge in range(len(scores)):
        if window.edges == 0 or _is_over(window, tick[edge]):
            _open(window, matrices, tick[edge])
        if window.edges == window.next_search:
            _search(window, matrices)
            window.next_search += max(SEARCH_GAP, int(SEARCH_GROWTH * window.edges))
        window.edges += 1
        _vote(window, pairs, src[edge], dst[edge])
        least = math.inf
        for index in range(len(matrices)):
            matrix = matrices[index]
            row, column = locate(matrices, index, window.seed, src[edge], dst[edge])
            insert(matrix, row, column, 1.0)
            inside = holds(matrix.densest, row, column)
            matrix.densest.mass += inside
            least = min(least, max(matrix.cells[ROWS, row, column] ** 2, inside * block_strength(matrix.densest)))
        scores[edge] = math.sqrt(least)


@kernel
def _find_in_blocks(matrices: Array, seed: int, pairs: Array, inside: Array) -> None:
    for index in range(len(matrices)):
        for slot in range(len(pairs)):
            row, column = locate(matrices, index, seed, pairs[slot].src, pairs[slot].dst)
            inside[index, slot] = holds(matrices[index].densest, row, column)


def _busiest_first(hosts: Array, votes: Array) -> Array:
    distinct, which = np.unique(hosts, return_inverse=True)
    return distinct[np.argsort(-np.bincount(which, votes), kind="stable")]


class AnoGraph(Detector[Edges]):
    """Finds the densest block in each window of `window` ticks, by peeling off the lightest rows and columns.

    It sees floods, scans and groups of hosts that all talk to each other. It has no notion of what is usual, finds
    one block a window, and can fall short of the densest: below half of it, with one heavy row beside a slightly
    heavier diagonal. A window starts at each multiple of `window`.

    `score_windows` is the paper's method. `score`, which may not look ahead, is ours: it searches again as the window
    grows, and gives an edge the density of the latest block if it lies in it, or else the count in its own cell. So
    scores climb through a window, and start again with the next. `dense_block` is ours too.

    >>> src, dst = np.r_[100:160, np.tile([1, 2, 3], 90)], np.r_[200:260, np.tile(np.repeat([4, 5, 6], 3), 30)]
    >>> edges = Edges(src, dst, np.r_[0:60, np.full(270, 59)])  # strays, then three hosts on three
    >>> detector = AnoGraph()
    >>> detector.score_windows(edges).density.round()
    array([ 2., 90.])
    >>> detector.score(edges)[[59, -1]].round()
    array([ 1., 90.])
    >>> detector.dense_block()
    DenseBlock(density=90.0, sources=array([1, 2, 3]), destinations=array([4, 5, 6]))
    """

    def __init__(
        self,
        *,
        window: int = 30,
        matrices: int = 2,
        rows: int = 32,
        columns: int = 32,
        pairs: int = 2048,
        seed: int = 0,
    ) -> None:
        if min(window, pairs) < 1:
            raise ValueError("window and pairs must be at least 1")
        self._window = np.zeros(1, WINDOW)
        self._window["ticks"], self._window["seed"] = window, seed
        self._matrices = new_matrices(matrices, rows, columns)
        self._pairs = np.zeros(pairs, PAIR)

    def score(self, batch: Edges) -> Array:
        scores = np.empty(len(batch.tick))
        _score(self._window[0], self._matrices, self._pairs, batch.src, batch.dst, batch.tick, scores)
        return scores

    def score_windows(self, batch: Edges) -> Windows:
        """The paper's score for each window of a whole stream. It neither uses nor changes what `score` has seen."""
        window, matrices = self._window.copy()[0], self._matrices.copy()
        first_edges, densities, edge = [], [], 0
        while edge < len(batch.tick):
            first_edges.append(edge)
            edge = _sketch_window(window, matrices, batch.src, batch.dst, batch.tick, edge)
            densities.append(_search(window, matrices))
        return Windows(np.array(first_edges, np.int64), np.array(densities))

    def dense_block(self) -> DenseBlock:
        """The paper's score for the window that `score` has reached, and the hosts that make it so.

        Only `pairs` pairs are remembered, so a flood from many sources yields its victim and a sample of the sources.
        A bystander that collides with the block in every matrix is named too.
        """
        window, matrices = self._window[0], self._matrices.copy()  # searching the originals would change later scores
        density = _search(window, matrices)
        pairs = self._pairs[(self._pairs["window"] == window["number"]) & (self._pairs["votes"] > 0)]
        inside = np.empty((len(matrices), len(pairs)), bool)
        _find_in_blocks(matrices, window["seed"], pairs, inside)
        # The block that gave the score decides. The others weed out pairs that merely collide with it, unless they
        # have found a different block altogether.
        blocks = matrices["densest"]
        decisive = np.argmin(blocks["mass"] ** 2 / blocks["lines"].prod(axis=1).clip(1))
        agreement = inside.sum(axis=0) * inside[decisive]
        named = pairs[agreement == agreement.max(initial=1)]
        return DenseBlock(density, *(_busiest_first(named[end], named["votes"]) for end in ("src", "dst")))

    def state(self) -> dict[str, Array]:
        return {"window": self._window, "matrices": self._matrices, "pairs": self._pairs}


class AnoGraphK(AnoGraph):
    """AnoGraph that grows blocks from the `k` largest cells instead of peeling. Its other settings are the same.

    It is never below the largest cell, and can miss a wide, thin block that holds none of the `k`.

    >>> src, dst = np.r_[100:160, np.tile([1, 2, 3], 90)], np.r_[200:260, np.tile(np.repeat([4, 5, 6], 3), 30)]
    >>> AnoGraphK().score_windows(Edges(src, dst, np.r_[0:60, np.full(270, 59)])).density.round()
    array([ 2., 90.])
    """

    def __init__(self, *, k: int = 5, **settings: int) -> None:
        if k < 1:
            raise ValueError("k must be at least 1")
        super().__init__(**settings)
        self._window["starts"] = k
