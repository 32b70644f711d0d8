"""Classification as background jobs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from voxelsight.core.downloads import DownloadError
from voxelsight.core.mvpa.bench import Bench
from voxelsight.core.mvpa.demo import write_demo
from voxelsight.core.mvpa.public import download_haxby
from voxelsight.core.mvpa.settings import Plan, Preparation
from voxelsight.core.parallel import configured_scheduler
from voxelsight.core.progress import Progress, silent
from voxelsight.core.workspace import Workspace


def make_demo(workspace: Workspace, progress: Progress = silent) -> Bench:
    """Simulate a subject; classify it with three models, and search its volume and surface."""
    bench = Bench(workspace, write_demo(workspace.root / "demo-classification"))
    blocks = Preparation(block_means=True)
    brain = Preparation(block_means=True, space="brain")
    surface = Preparation(block_means=True, space="surface")
    plans = [
        Plan(preparation=brain, searchlight=True, radius=8, n_permutations=19),
        Plan(preparation=surface, searchlight=True, n_permutations=19),
        Plan(),
        Plan(preparation=blocks, model="lda"),
        Plan(preparation=blocks, model="ridge"),
        Plan(preparation=blocks),
    ]
    bench.run(plans, progress=progress)
    return bench


def run(
    workspace: Workspace,
    progress: Progress,
    place: str,
    subjects: list[str],
    plans: list[dict[str, Any]],
) -> None:
    bench = Bench(workspace, workspace.locate(place))
    bench.run([Plan(**plan) for plan in plans], subjects, progress, configured_scheduler())


def haxby_folder(workspace: Workspace) -> Path:
    return workspace.root / "data" / "haxby2001"


def fetch_haxby(workspace: Workspace, progress: Progress, subjects: list[str]) -> None:
    notes = download_haxby(haxby_folder(workspace), subjects, progress)
    Bench(workspace, haxby_folder(workspace)).remember()
    if notes:
        raise DownloadError(" ".join(notes))


TASKS: dict[str, Callable[..., object]] = {
    "mvpa_demo": make_demo,
    "mvpa_run": run,
    "mvpa_fetch_haxby": fetch_haxby,
}
