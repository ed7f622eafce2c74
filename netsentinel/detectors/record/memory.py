"""MemStream's memory: how a row is scored against it, and which rows enter it."""

import math
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, record_type
from netsentinel.compiled.hashing import mix, pick
from netsentinel.detectors.encoders.fitting import LARGEST
from netsentinel.detectors.encoders.lanes import LANES, in_blocks, lowest, sum_gaps
from netsentinel.detectors.encoders.layer import Layer, apply, clip
from netsentinel.detectors.record.moments import MOMENTS, exchange, measure, standardise

POLICIES = ("fifo", "lru", "random", "none")
FIFO, LRU, RANDOM, NONE = range(len(POLICIES))

SETTINGS = record_type(
    sensor="?",  # whether beta sets itself
    rise="f8",  # its step up, where `BETA_STEP` is its step down
    policy="i8",
    neighbours="i8",
    gamma="f8",
    repeat="f8",  # a score below this says that the memory has such a row already
    surprise="f8",  # see `standardise`
    seed="i8",
)
PROGRESS = record_type(
    beta="f8",
    seen="i8",
    stored="i8",
    rebuild_at="i8",  # a count of stored rows
    repeat_tick="i8",  # when a repeat was last learned from
    repeats="i8",  # since then
)
BETA_STEP = 1.01
WARM_UP_PACE = 16  # steps at a time, so that beta is near its level when the memory is full
REPEATS_SKIPPED = 1024
DRAWS = 1 << 30


class Memory(NamedTuple):
    progress: Record
    values: Array  # [feature, slot]: the rows as they came
    moments: Array  # of each feature
    codes: Array  # [block, output, lane]: a lane for each slot, infinite while it is empty
    last_used: Array  # when each slot was written, or was among the nearest
    distances: Array  # [block, lane]: from the current row


def new_memory(progress: Record, slots: int, inputs: int, width: int) -> Memory:
    codes = in_blocks(np.full((width, slots), math.inf), padding=math.inf)
    distances = in_blocks(np.zeros((1, slots)))[:, 0]
    values, moments = np.zeros((inputs, slots)), np.zeros(inputs, MOMENTS)
    return Memory(progress, values, moments, codes, np.zeros(slots, np.int64), distances)


@helper
def _keep_code(codes: Array, slot: int, code: Array) -> None:
    block, lane = np.uint64(slot // LANES), np.uint64(slot % LANES)
    for output in range(codes.shape[1]):
        codes[block, output, lane] = code[output]


@kernel
def rebuild(memory: Memory, layer: Layer) -> None:
    """Standardise by the rows now in memory, and encode them all again."""
    progress, slots = memory.progress, len(memory.last_used)
    filled = min(progress.stored, slots)
    for feature in range(len(memory.moments)):
        measure(memory.moments[feature], memory.values[feature], filled)
    for slot in range(filled):
        for feature in range(len(memory.moments)):
            layer.inputs[feature] = standardise(memory.moments[feature], memory.values[feature, slot], 0.0)
        apply(layer)
        _keep_code(memory.codes, slot, layer.code)
    progress.rebuild_at = progress.stored + filled


@helper
def _least(distances: Array) -> float:
    least = lowest(distances[0])
    for block in range(1, len(distances)):
        in_block = lowest(distances[block])
        least = in_block if in_block < least else least
    return least


@helper
def _take(distances: Array, distance: float) -> int:
    """The first slot at this distance, which the next search will pass over."""
    slot = 0
    while distances[slot // LANES, slot % LANES] != distance:
        slot += 1
    distances[slot // LANES, slot % LANES] = math.inf
    return slot


@helper
def _discounted_distance(memory: Memory, settings: Record, code: Array) -> float:
    for block in range(len(memory.codes)):
        sum_gaps(memory.distances[block], memory.codes[block], code)
    if memory.progress.stored == 0:
        return 0.0
    if settings.neighbours == 1 and settings.policy != LRU:
        return _least(memory.distances)
    total, weights, weight = 0.0, 0.0, 1.0
    for _ in range(min(settings.neighbours, memory.progress.stored)):
        distance = _least(memory.distances)
        slot = _take(memory.distances, distance)
        if settings.policy == LRU:
            memory.last_used[slot] = memory.progress.seen
        total, weights, weight = total + weight * distance, weights + weight, weight * settings.gamma
    return total / weights


@helper
def _skips_repeat(progress: Record, tick: int) -> bool:
    """Learn from one repeat a tick, or one in many. A flood then takes the memory slowly, yet old rows do leave."""
    progress.repeats += 1
    if tick <= progress.repeat_tick and progress.repeats < REPEATS_SKIPPED:
        return True
    progress.repeat_tick, progress.repeats = tick, 0
    return False


@helper
def _admits(progress: Record, settings: Record, score: float, tick: int, warming_up: bool) -> bool:
    """A sensor's beta steps towards each score, and so follows a quantile: no memory can shut every row out."""
    within = score <= progress.beta
    if settings.sensor:
        if score < settings.repeat and not warming_up and _skips_repeat(progress, tick):
            return False
        step = 1 / BETA_STEP if within else settings.rise
        progress.beta = max(settings.repeat, progress.beta * (step**WARM_UP_PACE if warming_up else step))
    return warming_up or (within and settings.policy != NONE)


@helper
def _slot_to_replace(memory: Memory, settings: Record) -> int:
    stored, slots = memory.progress.stored, len(memory.last_used)
    if stored < slots or settings.policy == FIFO:
        return stored % slots
    if settings.policy == RANDOM:
        return pick(mix(settings.seed, stored), slots)
    oldest = 0
    for slot in range(slots):
        oldest = slot if memory.last_used[slot] < memory.last_used[oldest] else oldest
    return oldest


@helper
def _store(memory: Memory, settings: Record, layer: Layer, row: Array, as_in_paper: bool) -> bool:
    """Remember the row that was just encoded, and say whether a rebuild is due.

    The paper moves the mean and deviation with every row, and leaves older codes as they are. Otherwise they stand
    still, so that equal rows get equal codes, until the memory has turned over or takes a row far off its scale.
    """
    slot, off_scale = _slot_to_replace(memory, settings), False
    for feature in range(len(row)):
        old, new = memory.values[feature, slot], clip(row[feature], LARGEST)
        memory.values[feature, slot] = new
        off_scale |= abs(layer.inputs[feature]) >= np.float32(settings.surprise)
        if as_in_paper and new != old:
            exchange(memory.moments[feature], memory.values[feature], old, new)
    _keep_code(memory.codes, slot, layer.code)
    memory.last_used[slot] = memory.progress.seen
    memory.progress.stored += 1
    return not as_in_paper and (off_scale or memory.progress.stored >= memory.progress.rebuild_at)


@helper
def _encode(memory: Memory, settings: Record, layer: Layer, row: Array) -> None:
    for feature in range(len(row)):
        layer.inputs[feature] = standardise(memory.moments[feature], clip(row[feature], LARGEST), settings.surprise)
    apply(layer)


@helper
def _equal(row: Array, other: Array) -> bool:
    differences = 0
    for feature in range(len(row)):
        differences += row[feature] != other[feature]
    return differences == 0


@kernel
def score_rows(
    memory: Memory, settings: Record, layer: Layer, rows: Array, tick: Array, weights: Array, scores: Array
) -> None:
    progress, score, unchanged = memory.progress, 0.0, False
    for row in range(len(scores)):
        progress.seen += 1
        # In a flood the same row meets the same memory again and again.
        if not (unchanged and _equal(rows[row], rows[row - 1])):
            _encode(memory, settings, layer, rows[row])
            score = _discounted_distance(memory, settings, layer.code)
        scores[row] = score
        warming_up = progress.stored < len(memory.last_used)
        teaches = warming_up or pick(mix(~settings.seed, progress.seen), DRAWS) < weights[row] * DRAWS
        admitted = teaches and _admits(progress, settings, score, tick[row], warming_up)
        if admitted and _store(memory, settings, layer, rows[row], not (settings.sensor or warming_up)):
            rebuild(memory, layer)
        unchanged = not admitted and settings.policy != LRU
