"""What the dashboard runs as background jobs on MEG and EEG."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from voxelsight.core.meg.dataset import MegDataset
from voxelsight.core.meg.settings import CURED_VAE, MegSettings, VaeSettings
from voxelsight.core.meg.simulation import Simulation
from voxelsight.core.parallel import configured_scheduler
from voxelsight.core.progress import Progress, silent, span, steps
from voxelsight.core.workspace import Workspace

DEMO_FOLDER = "meg/Simulated faces"
_DEMO = Simulation(n_trials=70, n_sites=12, sfreq=125, tmin=-0.12, n_times=80, evoked=1.8)
_DEMO_SUBJECTS = 4
_DEMO_DECODINGS = (
    MegSettings(evaluation="across"),
    MegSettings(evaluation="within"),
    MegSettings(relabel=True),
    MegSettings("logistic"),
    MegSettings("stacking"),
    MegSettings("spectrum"),
    MegSettings("vae", vae=VaeSettings(depth=2, latent=16, steps=40)),
    MegSettings("vae", vae=CURED_VAE.but(depth=1, steps=30)),
)


def make_demo(workspace: Workspace, progress: Progress = silent) -> MegDataset:
    """Simulate a few small subjects, unless they are there, and run the main analyses on them."""
    folder = workspace.locate(DEMO_FOLDER)
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.parent / ".demo.lock"):
        if not folder.exists():
            progress(0, "Simulating MEG")
            with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as staging:
                for number in range(1, _DEMO_SUBJECTS + 2):
                    _DEMO.write(Path(staging, "demo"), number, labelled=number <= _DEMO_SUBJECTS)
                Path(staging, "demo").rename(folder)
    dataset = MegDataset(folder, workspace)
    dataset.overview()
    dataset.over_time()
    for settings, part in steps(_DEMO_DECODINGS, span(progress, 0.1, 1)):
        dataset.decode(settings, part)
    dataset.submission()
    return dataset


def analyse(
    workspace: Workspace,
    progress: Progress,
    path: str,
    analyses: list[tuple[str, dict[str, Any]]],
) -> None:
    """Run each ``(analysis, settings)`` in turn; the finished ones stay if a later one stops."""
    dataset = MegDataset(workspace.locate(path), workspace)
    run: dict[str, Callable[[MegSettings, Progress], object]] = {
        "overview": dataset.overview,
        "decode": lambda settings, part: dataset.decode(settings, part, configured_scheduler()),
        "over_time": dataset.over_time,
        "submission": dataset.submission,
    }
    for (analysis, settings), part in steps(analyses, progress):
        run[analysis](MegSettings(**settings), part)


TASKS: dict[str, Callable[..., object]] = {"meg_demo": make_demo, "meg_analyse": analyse}
