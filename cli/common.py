"""Options and output that the commands share."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from voxelsight.core.parallel import SCHEDULER_VARIABLE
from voxelsight.core.progress import Progress

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and no more.")]
WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        help="Folder for results. Default: $VOXELSIGHT_WORKSPACE, or your data folder.",
    ),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(
        "--scheduler",
        envvar=SCHEDULER_VARIABLE,
        help="Run on the Dask cluster at this address, such as tcp://10.0.0.1:8786.",
    ),
]

SIMULATED = "SIMULATED DATA: these results do not come from a brain."


def report(as_json: bool, facts: Mapping[str, Any], lines: Iterable[str]) -> None:
    """Print the facts as JSON, or else the lines. A true ``simulated`` fact heads the lines."""
    if as_json:
        print(json.dumps(facts, indent=2, allow_nan=False))
    else:
        print(*([SIMULATED] if facts.get("simulated") else []), *lines, sep="\n")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Lay rows out in aligned columns, with floats to three places."""
    cells = [
        [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in (header, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def say(message: str) -> None:
    """Tell the user something on standard error, apart from the result."""
    print(message, file=sys.stderr)


@contextmanager
def progress_line() -> Iterator[Progress]:
    """Show progress on one line of a terminal, and nowhere else."""

    def show(share: float, step: str) -> None:
        if sys.stderr.isatty():
            print(f"\r\033[K{share:4.0%} {step}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr)
