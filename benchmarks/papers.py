"""Reproduce the published tables; and, given the authors' programs, time ours beside them."""

import argparse
from pathlib import Path

import edge_detectors
import record_detectors
from common import machine

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, help="the authors' programs, as each module's `speed` describes")
    peers = parser.parse_args().peers
    print(machine(), end="\n\n")
    for family in (edge_detectors, record_detectors):
        family.accuracy()
        if peers:
            family.speed(peers)
