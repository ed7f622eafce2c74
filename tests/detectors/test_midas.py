"""The MIDAS family against the papers' methods, written the slow way: every cell is touched at every tick."""

import functools
import math

import numpy as np
import pytest

from netsentinel.compiled.hashing import hash_rows
from netsentinel.detectors.base import Edges
from netsentinel.detectors.edge.midas import GuaranteedMidas, Midas, MidasR
from netsentinel.detectors.edge.midas_f import MidasF

ROWS, BUCKETS = 3, 16  # few enough for collisions to be common
SMALL = {"rows": ROWS, "buckets": BUCKETS}


def bursty_stream():
    """Bursts, short gaps, ticks that step back, and enough ticks for the stored counts to be rescaled."""
    random = np.random.default_rng(1)
    count = 3000
    src, dst = random.integers(12, size=(2, count))
    steps = random.choice([0, 1, 4], count, p=[0.75, 0.22, 0.03])
    for start in (700, 1500, 2400):
        src[start : start + 150], dst[start : start + 150], steps[start : start + 140] = 3, start, 0
    return Edges(src, dst, 500 + steps.cumsum() - 2 * (random.random(count) < 0.02))


def cells_of(hashes, rows=ROWS, buckets=BUCKETS):
    """For each edge, the index of its cell in every row."""
    row = np.arange(rows)
    return [(row, ((hashed + row * (hashed >> 32)) % 2**32 * buckets) >> 32) for hashed in hashes]


def aspects(edges):
    return [cells_of(hash_rows(*key)) for key in ((edges.src, edges.dst), (edges.src,), (edges.dst,))]


def ticks_passed(edges):
    return np.diff(np.maximum.accumulate(edges.tick), prepend=edges.tick[0])


def statistic(a, s, t):
    return (a - s / t) ** 2 * t**2 / (s * (t - 1)) if t > 1 else 0


def slow_counts(edges, cells, decay, horizon=math.inf, shape=(ROWS, BUCKETS)):
    current, total, t = np.zeros(shape), np.zeros(shape), 1
    for cell, passed in zip(cells, ticks_passed(edges), strict=True):
        current *= decay**passed
        t += min(passed, max(1, horizon / 100))
        if t > horizon:
            t, total = t / 2, total / 2
        current[cell] += 1
        total[cell] += 1
        yield current[cell].min(), total[cell].min(), t


def slow_filtered(edges, cells, decay, threshold, horizon):
    (current, total, last_score), t = np.zeros((3, ROWS, BUCKETS)), 1
    for cell, passed in zip(cells, ticks_passed(edges), strict=True):
        for _ in range(passed):
            total += np.where(last_score < threshold, current, total / max(1, t - 1))
            current *= decay
            t += 1
        if horizon and t > horizon:
            t, total = 1 + (t - 1) / 2, total / 2
        current[cell] += 1
        a, s = current[cell].min(), total[cell].min()
        last_score[cell] = score = (a + s - a * t) ** 2 / (s * (t - 1)) if s else 0
        yield score


assert_close = functools.partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("horizon", [None, 250])
def test_midas_equals_the_slow_version(horizon):
    edges = bursty_stream()
    expected = [statistic(*counts) for counts in slow_counts(edges, aspects(edges)[0], 0, horizon or math.inf)]
    assert_close(Midas(**SMALL, horizon=horizon).score(edges), expected)


@pytest.mark.parametrize(("decay", "horizon"), [(0.5, None), (0.5, 250), (0.0, None), (0.9, None)])
def test_midas_r_equals_the_slow_version(decay, horizon):
    edges = bursty_stream()
    by_aspect = [
        [statistic(*counts) for counts in slow_counts(edges, cells, decay, horizon or math.inf)]
        for cells in aspects(edges)
    ]
    assert_close(MidasR(**SMALL, decay=decay, horizon=horizon).score(edges), np.max(by_aspect, axis=0))


@pytest.mark.parametrize(("decay", "threshold"), [(0.5, 1000), (0.5, 3.3), (0.0, 33.3), (0.9, 33.3)])
@pytest.mark.parametrize("horizon", [None, 600])
def test_midas_f_equals_the_slow_version(decay, threshold, horizon):
    edges = bursty_stream()
    by_aspect = [list(slow_filtered(edges, cells, decay, threshold, horizon)) for cells in aspects(edges)]
    expected = np.max(by_aspect, axis=0)
    assert (expected > threshold).any()
    assert_close(MidasF(**SMALL, decay=decay, threshold=threshold, horizon=horizon).score(edges), expected)


def test_guaranteed_midas_equals_the_slow_version():
    edges, error = bursty_stream(), 0.11
    shape = 4, 25  # ⌈ln(2 / 0.05)⌉ and ⌈e / 0.11⌉
    counts = slow_counts(edges, cells_of(hash_rows(edges.src, edges.dst), *shape), 0, shape=shape)
    expected, in_tick = [], 0
    for (a, s, t), passed in zip(counts, ticks_passed(edges), strict=True):
        in_tick = 1 if passed else in_tick + 1
        lowered = a - error * in_tick
        expected.append(statistic(lowered, s, t) if lowered > s / t else 0)
    detector = GuaranteedMidas(false_positives=0.05, count_error=error)
    assert detector.threshold == pytest.approx(5.024, abs=0.001)  # from a table of chi-squared
    assert_close(detector.score(edges), expected)


def poisson_stream(rates):
    """`rates[tick, pair]` is how many edges to expect."""
    random = np.random.default_rng(2)
    counts = random.poisson(rates).ravel()
    tick, pair = (np.repeat(index.ravel(), counts) for index in np.indices(rates.shape))
    order = np.lexsort((random.random(len(tick)), tick))
    return Edges(pair[order], -pair[order], tick)


@pytest.mark.parametrize("false_positives", [0.1, 0.01, 0.001])
@pytest.mark.parametrize(("pairs", "rate"), [(3, 10), (20, 5), (20, 50), (1000, 1)])
def test_steady_streams_keep_within_the_false_positive_bound(false_positives, pairs, rate):
    edges = poisson_stream(np.full((300_000 // (pairs * rate), pairs), rate))
    assert GuaranteedMidas(false_positives=false_positives).flag(edges).mean() < false_positives


def test_the_bound_does_not_hold_for_rare_pairs_in_a_thin_stream():
    assert GuaranteedMidas(false_positives=0.01).flag(poisson_stream(np.full((5000, 20), 0.05))).mean() > 0.5


def test_a_burst_is_flagged_in_a_steady_stream():
    rates = np.full((200, 20), 10)
    rates[150, 7] = 100
    edges = poisson_stream(rates)
    assert GuaranteedMidas().flag(edges)[(edges.tick == 150) & (edges.src == 7)].mean() > 0.7


def one_pair(per_tick):
    tick = np.repeat(np.arange(len(per_tick)), per_tick)
    return Edges(np.zeros_like(tick), np.ones_like(tick), tick)


def test_midas_f_does_not_get_used_to_a_long_attack():
    edges = one_pair([2] * 100 + [200] * 400)
    assert MidasF().score(edges)[-1] > 1000 * MidasF(threshold=math.inf).score(edges)[-1]


@pytest.mark.parametrize("detector", [Midas, functools.partial(MidasF, decay=0, threshold=math.inf)])
def test_a_horizon_forgets_an_old_rate(detector):
    edges = one_pair([50] * 500 + [5] * 500)
    assert detector(horizon=50).score(edges)[-1] < 0.01 < 10 < detector().score(edges)[-1]


def test_midas_f_keeps_its_means_at_the_horizon():
    ends_of_ticks = MidasF(horizon=20).score(one_pair([10] * 400))[9::10]
    assert ends_of_ticks[200:].max() < 1e-5


@pytest.mark.parametrize("detector", [Midas, GuaranteedMidas, MidasR, MidasF])
@pytest.mark.parametrize("horizon", [None, 100])
def test_the_widest_gap_leaves_scores_finite(detector, horizon):
    tick = [-(2**63), -(2**63) + 1, 2**63 - 3, 2**63 - 2, 0, 2**63 - 1]
    assert np.isfinite(detector(horizon=horizon).score(Edges([1] * 6, [2] * 6, tick))).all()


@pytest.mark.parametrize(
    ("detector", "settings"),
    [
        (Midas, {"buckets": 0}),
        (MidasR, {"decay": 1.5}),
        (MidasF, {"decay": 1}),
        (MidasF, {"threshold": 0}),
        (GuaranteedMidas, {"false_positives": 0}),
        (GuaranteedMidas, {"count_error": 1}),
    ],
)
def test_senseless_settings_are_refused(detector, settings):
    with pytest.raises(ValueError, match=r"must|needs"):
        detector(**settings)
