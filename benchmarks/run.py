"""Print every measured table of the manual: ``python benchmarks/run.py [NAME ...]``."""

import multiprocessing
import os
import sys
from importlib import import_module

from voxelsight.core.threads import COOPERATIVE_THREADS

TIMED = ("regression", "full_size", "pictures", "classification", "meg", "meg_phase", "interface")
"""These print rows with `timing.row`. The others have tables of their own."""
OTHERS = ("decoding", "reconstruction", "blends")
OTHERS += ("rater_latency", "rater_load", "rater_results", "rater_coverage")


def run(name):
    print(f"\n## {name}\n", flush=True)
    if name in TIMED:
        print("| What | Voxelsight | Peer | Speed-up | Check |\n|---|---|---|---|---|", flush=True)
    import_module(name).main()


if __name__ == "__main__":
    os.environ.update(COOPERATIVE_THREADS)  # as the commands run
    names, failed = sys.argv[1:] or [*TIMED, *OTHERS], []
    if unknown := set(names) - {*TIMED, *OTHERS}:
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(TIMED + OTHERS)}.")
    for name in names:  # each in a process of its own, so that none inherits caches or memory
        process = multiprocessing.get_context("spawn").Process(target=run, args=[name])
        process.start()
        process.join()
        failed += [name] * bool(process.exitcode)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
