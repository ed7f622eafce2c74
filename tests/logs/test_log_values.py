"""The kernels that read text, and the sorter, beside the standard library."""

import ipaddress
import json
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta, timezone
from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netsentinel.logs.order import Sorter
from netsentinel.logs.splitter import Splitter

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def field(value, name="ts"):
    (fields,) = Splitter("", Counter()).split(bytearray(b"\n%s\n" % json.dumps({name: value}).encode()))
    return fields


def time_of(value):
    fields = field(value)
    time = fields.times("ts")[0]
    return time if fields.good[0] else None


@given(st.floats(0, 2**33), st.sampled_from(["{!r}", "{:.6f}", "{:.25f}", "{:e}", "{:.17E}"]))
def test_seconds(seconds, form):
    text = form.format(seconds)
    exact = (Decimal(text) * 10**6).quantize(1, ROUND_HALF_UP)
    assert time_of(text) == (exact if exact <= 2**33 * 10**6 else None)


@given(st.datetimes(datetime(1970, 1, 3), datetime(2241, 1, 1)), st.integers(-1439, 1439))
def test_dates(moment, minutes):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    spellings = (
        moment.isoformat(),
        f"{moment:%Y/%m/%d %H:%M:%S.%f %z}",
        f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}Z",
    )
    assert set(map(time_of, spellings)) == {(moment - EPOCH) // timedelta(microseconds=1)}


@pytest.mark.parametrize(
    "text",
    [
        *("", ".", "-1", "1.2.3", "1e", "1e99", "0x10", "9" * 30, "17:20:39.825574", "01/02/2024 03:04:05"),
        *(f"2023-{rest}" for rest in ("02-29 00:00:00", "13-01 00:00:00", "01-01 24:00:00", "01-01 00:00:00 PST")),
    ],
)
def test_what_is_no_time(text):
    assert time_of(text) is None


PARTS = st.sampled_from(["0", "1", "00", "01", "25", "255", "256", "260", "1000", ""])


@given(
    st.ip_addresses().map(str)
    | st.ip_addresses(v=6).map(lambda each: each.exploded)
    | st.lists(PARTS, min_size=3, max_size=5).map(".".join)
)
def test_addresses(text):
    expected = None
    with suppress(ValueError):
        address = ipaddress.ip_address(text)
        expected = int(address) | (0xFFFF << 32 if address.version == 4 else 0)
    fields = field(text, "src_ip")
    hi, lo = (int(half[0]) % 2**64 for half in fields.addresses("src_ip"))
    assert (hi << 64 | lo if fields.good[0] else None) == expected


JSON = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(st.sampled_from(["ts", 'a"', "}"]), values),
    max_leaves=12,
)


@given(JSON, JSON)
def test_a_value_is_found_among_any_others(before, after):
    line = json.dumps({"before": before, "ts": 5, "after": after}).encode()
    (fields,) = Splitter("", Counter()).split(bytearray(b"\n%s\n" % line))
    assert fields.times("ts").tolist() == [5_000_000]


@given(st.text(max_size=20).filter(lambda text: "\\" not in text and "\0" not in text and text != "-"))
def test_texts(text):
    assert field(text, "query").texts("query", 255)[0] == text.encode()


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 3)), max_size=40), max_size=8),
    st.integers(1, 40),
    st.integers(1, 5),
)
def test_the_sorter(parts, run, block):
    record = np.dtype([("first", "i8"), ("second", "i8")])
    with closing(Sorter(record, record.names, run, block)) as sorter:
        for part in parts:
            sorter.add(np.array(part, record))
        out = [each for some in sorter.pieces(7) for each in some.tolist()]
    added = [each for part in parts for each in part]
    assert out == sorted(set(added))
