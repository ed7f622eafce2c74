"""What every detector promises."""

import io
import tracemalloc

import numpy as np
import pytest

from netsentinel import detectors
from netsentinel.cli.score import NAMES
from netsentinel.detectors import Detector, Edges, Records
from netsentinel.detectors.catalogue import DETECTORS
from netsentinel.detectors.on_flows import LEARNED

ALL = [each for each in vars(detectors).values() if isinstance(each, type) and issubclass(each, Detector)]
ALL.remove(Detector)
READ_RECORDS = (detectors.MStream, detectors.MemStream, detectors.Subspace)
ROWS = 3000
pytestmark = pytest.mark.parametrize("kind", ALL, ids=lambda kind: kind.__name__)


def make(kind, seed=1):
    return kind(3, 2, seed=seed) if kind in READ_RECORDS else kind(seed=seed)


def batch(kind, rows=slice(None), lap=0):
    """Skewed hosts and sizes, with gaps in time and one burst."""
    random = np.random.default_rng(lap)
    hosts, numbers = random.zipf(1.1, (ROWS, 2)) % 5000, random.lognormal(3, 1, (ROWS, 3)) - 10
    ticks = 1 + lap * 10_000 + random.choice([0, 1, 9], ROWS, p=[0.97, 0.025, 0.005]).cumsum()
    hosts[2000:2300], ticks[2000:2300] = (7, 8), ticks[2000]
    return (
        Records(numbers[rows], hosts[rows], ticks[rows], 0.7)
        if kind in READ_RECORDS
        else Edges(*hosts[rows].T, ticks[rows])
    )


def test_it_has_a_name_a_place_in_the_pipeline_and_an_example(kind):
    assert ">>>" in kind.__doc__
    assert tuple(DETECTORS) == tuple(LEARNED) == NAMES
    assert kind in DETECTORS.values() or kind is detectors.GuaranteedMidas


def test_every_row_gets_a_finite_score(kind):
    scores = make(kind).score(batch(kind))
    assert scores.shape == (ROWS,) and np.isfinite(scores).all() and len(set(scores)) > 10


def test_the_seed_fixes_the_scores(kind):
    first, again, other = (make(kind, seed).score(batch(kind)) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_batch_size_changes_nothing(kind):
    detector, cuts = make(kind), [0, 0, 1, 2, 100, 255, 256, 257, 2100, 2101, ROWS]
    parts = [detector.score(batch(kind, rows)) for rows in map(slice, cuts, cuts[1:])]
    assert np.array_equal(np.concatenate(parts), make(kind).score(batch(kind)))


@pytest.mark.parametrize("cut", [100, 2150])
def test_saving_and_restoring_changes_nothing(kind, cut):
    original, restored, file = make(kind), make(kind), io.BytesIO()
    original.score(batch(kind, slice(cut)))
    np.savez(file, **original.state())
    restored.restore(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
    assert np.array_equal(restored.score(batch(kind, slice(cut, None))), original.score(batch(kind, slice(cut, None))))


def test_a_state_that_does_not_fit_is_refused_whole(kind):
    used, fresh = make(kind), make(kind)
    used.score(batch(kind))
    name, array = used.state().popitem()
    with pytest.raises(ValueError, match="does not fit"):
        fresh.restore(used.state() | {name: array.ravel()[0]})  # which NumPy would broadcast
    assert np.array_equal(fresh.score(batch(kind)), make(kind).score(batch(kind)))


def test_memory_is_constant(kind):
    detector = make(kind)
    detector.score(batch(kind))
    shapes = {name: array.shape for name, array in detector.state().items()}
    tracemalloc.start()
    for lap in range(1, 21):
        detector.score(batch(kind, lap=lap))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 20 * ROWS  # under a byte for each row
    assert {name: array.shape for name, array in detector.state().items()} == shapes
