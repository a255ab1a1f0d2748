"""Run an area's benchmark: python -m benchmarks gaussian [part of a case's name ...]."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.harness import run

files = Path(__file__).parent.glob("[a-z]*.py")
parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("area", choices=sorted({file.stem for file in files} - {"harness"}))
parser.add_argument("patterns", nargs="*")
parser.add_argument("--budget", type=float, default=1.0, help="seconds of repeats for each timing")
arguments = parser.parse_args()
area = import_module(f"benchmarks.{arguments.area}")
if hasattr(area, "main"):
    area.main(arguments.patterns)
else:
    run(area.CASES, arguments.patterns, arguments.budget)
