"""Reproduce the papers' tables; and, given the authors' programs, time ours beside them.

Prints tables for docs/results.md. Fitting the encoders needs torch.
"""

import argparse
from pathlib import Path

from common import machine
from published import edge_detectors, record_accuracy, record_speed
from published.peers import PROGRAMS


def peers_folder(name):
    folder = Path(name).resolve()
    if missing := [program for program in PROGRAMS if not (folder / program).is_file()]:
        raise argparse.ArgumentTypeError(f"{name} lacks {', '.join(missing)}; see benchmarks/published/peers.py")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["accuracy", "speed"], help="run one part instead of both")
    parser.add_argument("--peers", metavar="FOLDER", type=peers_folder, help=f"holds {', '.join(PROGRAMS)}")
    arguments = parser.parse_args()
    print(machine(), end="\n\n")
    if arguments.only != "speed":
        edge_detectors.accuracy()
        record_accuracy.accuracy()
    if arguments.only != "accuracy":
        edge_detectors.cost_per_edge()
        if arguments.peers:
            edge_detectors.speed(arguments.peers)
            record_speed.speed(arguments.peers)
        else:
            print("The timings beside the authors' programs need --peers.")


if __name__ == "__main__":
    main()
