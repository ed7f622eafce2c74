"""Saving all that a pipeline has learned, and carrying on from it.

A checkpoint is a zip file: `tree.json`, and the arrays that it refers to, under zstd. Most tables are mostly empty,
so only their blocks that are not zero are kept. Nothing is pickled, and the file is replaced whole.
"""

import ast
import json
import os
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from netsentinel.compiled import Array, kernel, table_of
from netsentinel.compiled.state import revive, snapshot
from netsentinel.pipeline.stages import Pipeline
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.stream import zstd  # type: ignore[attr-defined]

NAME, FORMAT = "checkpoint.zip", 1
BLOCK = 256  # bytes


class DamagedCheckpoint(NetSentinelError):
    """The pipeline is then half restored, and must be made anew."""


def save(state: Path, pipeline: Pipeline, sources: dict[str, Any], name: str = NAME) -> None:
    """Between two batches. `sources` says how far the inputs have been read, in anything that JSON can hold."""
    draft = state / f"{name}.new"
    try:
        with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            with zipfile.ZipFile(file, "w") as archive:
                with archive.open("arrays", "w", force_zip64=True) as raw, zstd.ZstdFile(raw, "w", level=1) as arrays:
                    whole = {"format": FORMAT, "sources": sources, "pipeline": snapshot(pipeline)}
                    tree = json.dumps(whole, default=lambda array: _pack(array, arrays))
                archive.writestr("tree.json", tree)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(state / name)
    finally:
        draft.unlink(missing_ok=True)


def restore(state: Path, pipeline: Pipeline, name: str = NAME) -> dict[str, Any] | None:
    """Into a new pipeline. Return the `sources` that were saved, or None if there is no checkpoint.

    If the rules have changed since, each panel and measure that is still the same carries on, and the rest begin anew.
    """
    path = state / name
    if not path.exists():
        return None
    try:
        with zipfile.ZipFile(path) as archive, zstd.ZstdFile(archive.open("arrays")) as arrays:
            text = archive.read("tree.json")
            if (version := json.loads(text)["format"]) != FORMAT:
                raise NetSentinelError(f"{path} has format {version}, from a newer NetSentinel")
            tree = json.loads(text, object_hook=lambda node: _unpack(node, arrays) if "$array" in node else node)
            arrays.read()  # to the end, where the checksum is tested
        revive(pipeline, tree["pipeline"])
    except (zipfile.BadZipFile, zstd.ZstdError, EOFError, LookupError, RuntimeError, ValueError) as error:
        raise DamagedCheckpoint(f"{path} is damaged ({error}); move it away to begin learning afresh") from error
    return tree["sources"]


@kernel
def _mark_used(blocks: Array, used: Array) -> None:
    for block in range(len(blocks)):
        bits = np.uint64(0)
        for word in range(BLOCK // 8):
            bits |= blocks[block, word]
        used[block] = bits != 0


@cache
def _describe(dtype: np.dtype[Any]) -> str:
    return repr(dtype_to_descr(dtype))


@cache
def _described(text: str) -> np.dtype[Any]:
    return descr_to_dtype(ast.literal_eval(text))


def _pack(array: Array, file: zstd.ZstdFile) -> dict[str, Any]:
    blocks, tail = _split(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
    if len(blocks):
        used = np.empty(len(blocks), bool)
        _mark_used(blocks, used)
        file.writelines([np.packbits(used).data, blocks[used].reshape(-1).data])
    file.write(tail.data)
    return {"$array": _describe(array.dtype), "shape": array.shape}


def _unpack(node: dict[str, Any], file: zstd.ZstdFile) -> Array:
    array = table_of(int(np.prod(node["shape"])), _described(node["$array"]))
    blocks, tail = _split(array.view(np.uint8))
    used = np.unpackbits(np.frombuffer(file.read(-(-len(blocks) // 8)), np.uint8), count=len(blocks)).view(bool)
    blocks[used] = np.frombuffer(file.read(BLOCK * int(used.sum())), np.uint64).reshape(-1, BLOCK // 8)
    tail[:] = np.frombuffer(file.read(len(tail)), np.uint8)
    return array.reshape(node["shape"])


def _split(data: Array) -> tuple[Array, Array]:
    whole = len(data) - len(data) % BLOCK
    return data[:whole].view(np.uint64).reshape(-1, BLOCK // 8), data[whole:]
