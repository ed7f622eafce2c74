"""An example of each kind of NetSentinel plugin."""

import json
from pathlib import Path

import numpy as np


class RarePort:
    """A detector: the fewer flows that a port has had, the stranger is the next."""

    def __init__(self):
        self.counts = np.zeros(65536)

    def score(self, flows):
        scores = np.empty(len(flows))
        for row, port in enumerate(flows["dst_port"]):
            self.counts[port] += 1
            scores[row] = 1 / self.counts[port]
        return scores

    def state(self):
        return {"counts": self.counts}

    def restore(self, state):
        self.counts[:] = state["counts"]


class Folder:
    """An output: a file for each alert. One that is sent again replaces itself."""

    def __init__(self, path):
        self.path = Path(path)

    def send(self, event):
        name = f"{event['alert']['metadata']['incident'][0]}-{event['alert']['signature_id']}.json"
        (self.path / name).write_text(json.dumps(event))
