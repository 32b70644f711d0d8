"""Print the tables of docs/performance.md: ``python benchmarks/run.py [NAME ...]``."""

import os
import sys
from importlib import import_module

from voxelsight.core.threads import COOPERATIVE_THREADS

NAMES = ("full_size", "regression", "pictures")  # first, as children inherit peak memory

if __name__ == "__main__":
    os.environ.update(COOPERATIVE_THREADS)  # as the commands run
    for name in sys.argv[1:] or NAMES:
        print("| What | Voxelsight | Peer | Speed-up | Check |\n|---|---|---|---|---|")
        import_module(name).main()
