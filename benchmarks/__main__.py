"""The command line. A missed target is reported, not an error: timings depend on the machine."""

import argparse
import os
import platform
import re
import sys
from pathlib import Path

import pytensor as pt
from benchmarks import _groups
from benchmarks._report import table

DESCRIPTION = "Speed beside the peers. A full run of all groups also redraws the manual's chart."
CHART = Path(__file__).parent.parent / "docs" / "images" / "speed.png"


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    return f"{model[1] if model else platform.machine()}, {pt.isa()} kernels."


def main() -> int:
    # What a user gains comes first: whole programs, and then the main single job.
    known = sorted(_groups.names(), key=lambda name: (name != "programs", name != "images"))
    parser = argparse.ArgumentParser("python -m benchmarks", description=DESCRIPTION)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of: {', '.join(known)}")
    parser.add_argument("--quick", action="store_true", help="only check that all runs and agrees")
    parser.add_argument("--seed", type=int, default=0, help="from which the copies draw sizes")
    parser.add_argument("--markdown", action="store_true", help="print Markdown tables")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the chart here")
    arguments = parser.parse_args()
    for name in set(arguments.groups) - set(known):
        parser.error(f"there is no group {name!r}: choose from {', '.join(known)}")

    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    print(_machine(), "Quick run: the figures mean nothing.\n" if arguments.quick else "\n")
    status = 0
    rows = []
    for name in arguments.groups or known:
        try:
            title, found = _groups.run(name, arguments.quick, arguments.seed)
        except ModuleNotFoundError as error:
            print(f"The group {name!r} did not run: {error}.\n", file=sys.stderr)
            status = 1
            continue
        print(table(title, found, markdown=arguments.markdown), flush=True)
        rows += found

    verdicts = [row.met for row in rows if row.met is not None]
    if not arguments.quick:
        print(f"{sum(verdicts)} of {len(verdicts)} targets met.")
    chart = arguments.chart or (None if arguments.groups or arguments.quick else CHART)
    if chart:
        from benchmarks._chart import draw

        charted = [row for row in rows if row.charted or row.program]
        if not charted:
            parser.error("none of these groups is in the chart: add 'images', for one")
        draw(charted, _machine(), chart)
        print(f"The chart is in {chart}.")
    return status


if __name__ == "__main__":
    sys.exit(main())
