"""Taking up a capture where an earlier run left it."""

from contextlib import suppress

import numpy as np

from netsentinel.capture.container import Damaged
from netsentinel.capture.file import CHUNK, CONTAINERS
from netsentinel.capture.packets import FRAME
from netsentinel.support.stream import Stream


def drop_packets(stream: Stream, length: int) -> bytes:
    """Read this many bytes, and return what the rest needs of them: the headers, and any half of a packet."""
    container, frames = CONTAINERS[stream.head[:4]](), np.empty(4096, FRAME)
    headers, data = bytearray(), np.empty(0, np.uint8)
    with suppress(Damaged):
        while more := stream.read(min(max(CHUNK, len(data)), length - stream.offset)):
            data = np.concatenate([data, np.frombuffer(more, np.uint8)])
            while (found := container.scan(data, frames))[0]:
                used, count = found
                if not count:
                    headers += data[:used].tobytes()
                data = data[used:]
    return bytes(headers) + data.tobytes()
