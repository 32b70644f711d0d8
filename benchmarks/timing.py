"""Timing and printing that the benchmarks share."""

import os
import time
from pathlib import Path


def real_data():
    return Path(os.environ["VOXELSIGHT_TEST_DATA"]).resolve()


def timed(work, repeats=1):
    """Return the result of ``work()`` and its best time in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def row(what, ours, peer_name="", peer=None, agreement=""):
    """Print one row of a Markdown table."""
    against = f"{peer_name} {peer:.3g} s | {peer / ours:.1f}x" if peer else " | "
    print(f"| {what} | {ours:.3g} s | {against} | {agreement} |", flush=True)
