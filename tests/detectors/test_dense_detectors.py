"""AnoEdge and AnoGraph against the papers' methods, written the slow way: every sum is taken afresh, and no search
stops early. A block is a list of rows and a list of columns."""

import itertools
import math

import numpy as np
import pytest

from netsentinel.compiled.hashing import hash_rows
from netsentinel.detectors.base import Edges
from netsentinel.detectors.edge.anoedge_g import AnoEdgeG
from netsentinel.detectors.edge.anoedge_l import AnoEdgeL
from netsentinel.detectors.edge.anograph import SEARCH_GAP, SEARCH_GROWTH, AnoGraph, AnoGraphK

MATRICES = 2
SHAPES = [(8, 8), (3, 11), (32, 5), (1, 4)]


def skewed_stream(count, per_tick, seed=0):
    """A few busy hosts and many quiet ones, with runs of one edge, gaps, and ticks that step back."""
    random = np.random.default_rng(seed)
    src, dst = random.zipf(1.3, (2, count)) + np.arange(count) // 150
    run = (random.random(count) < 0.6).cumsum() - 1
    src, dst = src[run], dst[run]
    steps = (random.random(count) < 1 / per_tick) * random.choice([1, 1, 1, 3], count)
    return Edges(src, dst, steps.cumsum() - 2 * (random.random(count) < 0.02))


def part(edges, chosen):
    return Edges(edges.src[chosen], edges.dst[chosen], edges.tick[chosen])


def cells_of(edges, index, shape):
    hashes = hash_rows(edges.src), hash_rows(edges.dst)
    lines = [((each + index * (each >> 32)) % 2**32 * size) >> 32 for each, size in zip(hashes, shape, strict=True)]
    return list(zip(*lines, strict=True))


def sketched(edges, index, shape):
    matrix = np.zeros(shape)
    for cell in cells_of(edges, index, shape):
        matrix[cell] += 1
    return matrix


def density(matrix, block):
    return math.sqrt(matrix[np.ix_(*block)].sum() ** 2 / (len(block[0]) * len(block[1])))


def weights(matrix, block):
    """Rounded, so that sums which differ only by the order of addition tie."""
    return matrix[:, block[1]].sum(axis=1).round(10), matrix[block[0]].sum(axis=0).round(10)


def flipped(block, side, line):
    return [sorted({*lines} ^ {line}) if index == side else lines for index, lines in enumerate(block)]


def grown(matrix, row, column):
    block = [[row], [column]]
    yield block
    for _ in range(sum(matrix.shape) - 2):
        outside = [
            (weight, -side, line)
            for side, of_side in enumerate(weights(matrix, block))
            for line, weight in enumerate(of_side)
            if line not in block[side]
        ]
        _, side, line = max(outside)
        block = flipped(block, -side, line)
        yield block


def peeled(matrix):
    block = [list(range(size)) for size in matrix.shape]
    while all(block):
        yield block
        weight = weights(matrix, block)
        _, side, line = min((weight[side][line], side, line) for side in (0, 1) for line in block[side])
        block = flipped(block, side, line)


def grown_from_largest(matrix):
    for cell in sorted(np.ndindex(matrix.shape), key=lambda cell: (matrix[cell], cell))[::-1][:5]:
        yield from grown(matrix, *cell)


def densest(matrix, blocks):
    return max(blocks, key=lambda block: density(matrix, block))


def decayed(edges, index, shape, decay):
    """The matrix just after each edge, and that edge's cell."""
    matrix, latest = np.zeros(shape), edges.tick[0]
    for cell, tick in zip(cells_of(edges, index, shape), edges.tick, strict=True):
        matrix *= decay ** max(0, tick - latest)
        latest = max(latest, tick)
        matrix[cell] += 1
        yield matrix, cell


def slow_global(history):
    for matrix, cell in history:
        yield density(matrix, densest(matrix, grown(matrix, *cell)))


def slow_local(history):
    block = [[0], [0]]
    for matrix, (row, column) in history:
        choices = [[sorted({*block[0], row}), sorted({*block[1], column})]]
        while (better := densest(matrix, [block, *choices])) is not block:
            block, weight = better, weights(matrix, better)
            sides = [side for side in (0, 1) if len(block[side]) > 1]
            choices = [flipped(block, side, min(block[side], key=weight[side].__getitem__)) for side in sides]
        crossing = {(row, other) for other in block[1]} | {(other, column) for other in block[0]}
        yield np.mean([matrix[cell] for cell in crossing])


def slow_causal(window, index, shape, search):
    matrix, block, due = np.zeros(shape), [[], []], SEARCH_GAP
    for seen, (row, column) in enumerate(cells_of(window, index, shape)):
        if seen == due:
            block = densest(matrix, search(matrix))
            due += max(SEARCH_GAP, int(SEARCH_GROWTH * seen))
        matrix[row, column] += 1
        yield max(matrix[row, column], density(matrix, block) if row in block[0] and column in block[1] else 0)


def windows_of(edges):
    number = np.maximum.accumulate(edges.tick) // 30
    return [part(edges, number == each) for each in np.unique(number)]


ANOEDGE = pytest.mark.parametrize(("detector", "slow"), [(AnoEdgeG, slow_global), (AnoEdgeL, slow_local)])
ANOGRAPH = pytest.mark.parametrize(("detector", "search"), [(AnoGraph, peeled), (AnoGraphK, grown_from_largest)])


def assert_anoedge_equals(detector, slow, edges, shape, decay):
    expected = np.min([list(slow(decayed(edges, index, shape, decay))) for index in range(MATRICES)], axis=0)
    scores = detector(rows=shape[0], columns=shape[1], decay=decay).score(edges)
    np.testing.assert_allclose(scores, expected, rtol=1e-7, atol=1e-9)


@ANOEDGE
@pytest.mark.parametrize("shape", SHAPES)
def test_anoedge_equals_the_slow_version(detector, slow, shape):
    # Halving is exact in floating point, so both versions see the same ties.
    assert_anoedge_equals(detector, slow, skewed_stream(400, per_tick=40), shape, decay=0.5)


@ANOEDGE
def test_anoedge_equals_the_slow_version_with_its_defaults(detector, slow):
    assert_anoedge_equals(detector, slow, skewed_stream(150, per_tick=10), (32, 32), decay=0.9)


@pytest.mark.parametrize("detector", [AnoEdgeG, AnoEdgeL])
def test_rescaling_changes_no_score(detector):
    """Stored counts are rescaled at the 333rd halving. A first edge long before moves that into the stream."""
    edges = skewed_stream(400, per_tick=40)
    scores = []
    for lead in (200, 328):
        scorer = detector(decay=0.5)
        scorer.score(Edges([0], [0], [-lead]))
        scores.append(scorer.score(edges))
    np.testing.assert_allclose(*scores, atol=1e-9)


@ANOGRAPH
@pytest.mark.parametrize("shape", [*SHAPES, (32, 32), (40, 6)])
def test_window_scores_equal_the_slow_version(detector, search, shape):
    edges = skewed_stream(1200, per_tick=10)
    windows = windows_of(edges)
    matrices = [[sketched(window, index, shape) for index in range(MATRICES)] for window in windows]
    result = detector(rows=shape[0], columns=shape[1]).score_windows(edges)
    expected = [min(density(matrix, densest(matrix, search(matrix))) for matrix in each) for each in matrices]
    np.testing.assert_allclose(result.density, expected)
    assert np.diff(result.first_edge, append=len(edges.tick)).tolist() == [len(window.tick) for window in windows]


@ANOGRAPH
@pytest.mark.parametrize("shape", [(8, 8), (3, 11)])
def test_causal_scores_equal_the_slow_version(detector, search, shape):
    edges = skewed_stream(1500, per_tick=30)
    expected = [
        np.min([list(slow_causal(window, index, shape, search)) for index in range(MATRICES)], axis=0)
        for window in windows_of(edges)
    ]
    np.testing.assert_allclose(detector(rows=shape[0], columns=shape[1]).score(edges), np.concatenate(expected))


def brute_force(matrix):
    """Every set of rows, with its heaviest columns in every number."""
    rows = np.array(list(itertools.product([0, 1], repeat=len(matrix)))[1:])
    masses = np.sort(rows @ matrix)[:, ::-1].cumsum(axis=1)
    return (masses / np.sqrt(np.outer(rows.sum(axis=1), 1 + np.arange(matrix.shape[1])))).max()


@pytest.mark.parametrize("detector", [AnoGraph, AnoGraphK])
def test_anograph_comes_near_brute_force_and_never_above(detector):
    edges = skewed_stream(30_000, per_tick=4)
    optimum = [brute_force(sketched(window, 0, (8, 10))) for window in windows_of(edges)]
    share = detector(matrices=1, rows=8, columns=10).score_windows(edges).density / optimum
    assert share.max() <= 1 + 1e-12
    assert share.mean() > 0.97
    assert share.min() > 0.75


def test_peeling_can_fall_below_half_the_optimum():
    """A row of 10s has its columns peeled first, and leaves a diagonal of 11s."""
    hosts = np.arange(1000)
    lines = np.array(cells_of(Edges(hosts, hosts, hosts), 0, (32, 32)))[:, 0]
    host_in = np.unique(lines, return_index=True)[1]
    matrix = np.diag([0] * 26 + [11] * 6)
    matrix[0, :26] = 10
    src, dst = (host_in[np.repeat(line.ravel(), matrix.ravel())] for line in np.indices(matrix.shape))
    found = AnoGraph(matrices=1).score_windows(Edges(src, dst, 0 * src)).density[0]
    assert found < density(matrix, [[0], range(26)]) / 2


def planted(sources, destinations, repeats, tick=0):
    """Every source to every destination, shuffled among 2,000 stray edges."""
    random = np.random.default_rng(3)
    block = np.array(list(itertools.product(sources, destinations)) * repeats)
    src, dst = random.permutation(np.r_[block, random.integers(10**6, 10**9, (2000, 2))]).T
    return Edges(src, dst, np.full(len(src), tick))


@pytest.mark.parametrize("detector", [AnoGraph, AnoGraphK])
def test_the_hosts_of_the_latest_window_are_named(detector):
    scorer = detector()
    scorer.score(planted([7, 8], [9], repeats=900))
    edges = planted([1, 2, 3, 4], [11, 12, 13], repeats=100, tick=30)
    scorer.score(edges)
    block = scorer.dense_block()
    assert (set(block.sources[:4]), set(block.destinations[:3])) == ({1, 2, 3, 4}, {11, 12, 13})
    assert len(block.sources) <= 6  # a stray can collide with the block in both matrices
    assert block.density == scorer.score_windows(edges).density[0]


def test_a_flood_names_its_victim_and_a_bounded_sample_of_sources():
    scorer = AnoGraph(pairs=256)
    scorer.score(planted(range(50_000), [77], repeats=1))
    block = scorer.dense_block()
    assert block.destinations.tolist() == [77]
    assert 50 < len(block.sources) <= 256
    assert block.sources.max() < 50_000


def test_nothing_is_named_before_the_first_edge():
    block = AnoGraph().dense_block()
    assert (block.density, len(block.sources), len(block.destinations)) == (0, 0, 0)


def test_asking_for_blocks_and_windows_changes_no_later_score():
    edges, asked = skewed_stream(1000, per_tick=30), AnoGraph()
    scores = []
    for start in range(0, 1000, 50):
        scores.append(asked.score(part(edges, slice(start, start + 50))))
        asked.dense_block()
        asked.score_windows(edges)
    np.testing.assert_array_equal(np.concatenate(scores), AnoGraph().score(edges))


@pytest.mark.parametrize("detector", [AnoEdgeG, AnoEdgeL, AnoGraph, AnoGraphK])
def test_the_widest_gap_forgets_everything(detector):
    scorer = detector()
    scorer.score(planted([1, 2], [3, 4], repeats=100, tick=-(2**63)))
    assert scorer.score(Edges([50], [60], [2**63 - 1])) == pytest.approx([1])


@pytest.mark.parametrize("settings", [{"rows": 0}, {"columns": 2000}, {"matrices": 0}, {"window": 0}, {"k": 0}])
def test_senseless_settings_are_refused(settings):
    with pytest.raises(ValueError, match="at least"):
        AnoGraphK(**settings)
