"""The record detectors against their papers' tables, and against their authors' programs.

python benchmarks/record_detectors.py accuracy
python benchmarks/record_detectors.py recovery
python benchmarks/record_detectors.py speed PEERS
"""

import argparse
from pathlib import Path

from record_accuracy import accuracy, recovery
from record_speed import speed

__all__ = ["accuracy", "recovery", "speed"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("accuracy")
    commands.add_parser("recovery")
    commands.add_parser("speed", description=speed.__doc__).add_argument("peers", type=Path)
    arguments = parser.parse_args()
    if arguments.command == "accuracy":
        accuracy()
    elif arguments.command == "recovery":
        recovery()
    else:
        speed(arguments.peers)


if __name__ == "__main__":
    main()
