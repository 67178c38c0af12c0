"""Runs the chosen rows, and prints their figures as a Markdown table."""

import argparse
import importlib
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import HEADER, BenchError
from benchmarks.workbench import ROOT, Workbench

USUAL = ("conversations", "gateway", "rate", "triton", "remote", "imports", "detect", "dicom", "memory", "dicom_memory")
ON_REQUEST = ("large", "full", "volumes")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "rows", nargs="*", help=f"any of {', '.join(USUAL)} (the default is all of them), and {', '.join(ON_REQUEST)}"
    )
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="holds data/ and tools/")
    arguments = parser.parse_args()
    if unknown := [row for row in arguments.rows if row not in USUAL + ON_REQUEST]:
        parser.error(f"there is no row {unknown[0]}; choose from {', '.join(USUAL + ON_REQUEST)}")
    if sys.platform != "linux":
        sys.exit("error: the benchmarks read CPU time and memory from /proc, so they need Linux.")
    for needed in ("data/nih/images", "data/dicom", "tools/scripted_endpoint.py", "tools/make_perception_bundle.py"):
        if not (path := arguments.shared / needed).exists():
            sys.exit(f"error: {path} is missing; give --shared the folder that holds the radiographs and the tools.")

    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}\n\n{HEADER}", flush=True)
    broken = False
    with tempfile.TemporaryDirectory(prefix="cxrgate-bench-") as scratch:
        bench = Workbench(arguments.shared.resolve(), Path(scratch))
        for row in arguments.rows or USUAL:
            started = time.monotonic()
            try:
                for figure in importlib.import_module(f"benchmarks.rows.{row}").measure(bench):
                    print(figure, flush=True)
            except BenchError as error:
                broken = True
                print(f"error: {row}: {error}", file=sys.stderr)
            print(f"({row} took {time.monotonic() - started:.0f} s)", file=sys.stderr)
    sys.exit(broken)


if __name__ == "__main__":
    main()
