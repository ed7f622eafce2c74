"""Damaged logs. benchmarks/fuzz_logs.py runs the same for longer, with bounds checks on."""

import pytest
from damaged_logs import SEEDS, try_one


@pytest.mark.parametrize("parser", SEEDS)
def test_damage_never_crashes(parser, tmp_path):
    assert sum(try_one(parser, seed, tmp_path) > 0 for seed in range(200)) > 100
