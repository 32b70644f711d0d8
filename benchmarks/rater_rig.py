"""Simulated pictures, raters and servers for the rater benchmarks and tests.

Run by itself, it serves a simulated study on loopback until interrupted.
"""

import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.picture_sets import Comparison, PictureSet
from voxelsight.core.workspace import Workspace
from voxelsight.studies import Design, Study, launch
from voxelsight.studies.answers import check_answers, store_parcels
from voxelsight.studies.enrolment import Sheet, enrol, read_sheet
from voxelsight.studies.links import Kind, new_token, standing_link
from voxelsight.studies.messages import Answer, Consent
from voxelsight.studies.schedule import Trial

PORTS = range(8700, 8799)
SCREEN = {
    "focus_losses": 0,
    "viewport_width": 1280,
    "viewport_height": 800,
    "picture_width": 256,
    "pixel_ratio": 1.0,
}
_NOUNS = ("goldfish", "owl", "duck", "leopard", "canoe", "hammock", "umbrella", "harp")
_START_SECONDS = 60


def simulated_comparison(
    folder: Path,
    n_stimuli: int,
    versions: Sequence[str] = ("Reconstruction", "Enhanced"),
    side: int = 256,
) -> Comparison:
    """Smooth colour fields with grain, whose PNGs are as large as a photograph's."""
    rng = np.random.default_rng(0)
    names = [f"stimulus-{number:03}" for number in range(n_stimuli)]
    files: dict[str, dict[str, Path]] = {kind: {} for kind in ("stimuli", *versions)}
    for name in names:
        layout = rng.uniform(40, 215, (4, 4, 3))
        for index, kind in enumerate(files):
            drift = rng.normal(0, rng.uniform(5, 50) * bool(index), layout.shape)
            coarse = Image.fromarray(np.clip(layout + drift, 0, 250).astype(np.uint8))
            smooth = np.asarray(coarse.resize((side, side), Image.Resampling.BILINEAR))
            path = files[kind][name] = folder / f"set-{index}" / f"{name}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            grain = rng.integers(0, 5, smooth.shape, np.uint8)
            Image.fromarray(smooth + grain).save(path, compress_level=1)
    nouns = [*map(wordnet().resolve, _NOUNS), *wordnet().imagenet[100::4]]
    return Comparison(
        stimuli={name: (path,) for name, path in files["stimuli"].items()},
        categories=dict(zip(names, nouns, strict=False)),
        versions=tuple(PictureSet(v, files[v], "simulated colour fields", True) for v in versions),
        decoded_correctly={versions[-1]: {name: at % 2 == 0 for at, name in enumerate(names)}},
    )


@contextmanager
def simulated_study(n_stimuli: int, **settings: Any) -> Iterator[tuple[Workspace, Study]]:
    """A study in a workspace that is thrown away."""
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder) / "workspace")
        comparison = simulated_comparison(Path(folder), n_stimuli)
        yield workspace, launch(workspace, Design(title=new_token(), **settings), comparison)


def attentive(trial: Trial) -> Any:
    """The right answer, and for similarity 10 for an identical picture and 3 for any other."""
    if trial.task == "similarity":
        return [10 if picture == trial.pictures[0] else 3 for picture in trial.pictures[1:]]
    return trial.options.index(str(trial.truth)) if trial.options else trial.truth


def answer(trial_id: int, response: Any, response_ms: int = 900) -> dict[str, Any]:
    return {"trial": trial_id, "response": response, "response_ms": response_ms} | SCREEN


def simulate_rater(
    study: Study,
    respond: Callable[[Trial], Any] = attentive,
    n_answers: int | None = None,
    kind: Kind = "shared",
) -> Sheet:
    """Enrol a rater and store their answers, as the routes do."""
    link = standing_link(study.database, study.id, kind)
    token = enrol(study, link, Consent(link=link.token, seat=new_token(), consent=True))
    sheet = read_sheet(study.database, token)
    assert sheet is not None
    dealt = list(sheet.trials.items())[:n_answers]
    if answers := [Answer(**answer(trial_id, respond(trial))) for trial_id, trial in dealt]:
        store_parcels(study.database, [check_answers(sheet, answers)])
    return sheet


class Server:
    """A ``voxelsight`` server on loopback, in a process that can be killed and started again."""

    def __init__(
        self,
        workspace: Workspace,
        command: Sequence[str] = ("collect",),
        program: Sequence[str | Path] = (sys.executable, "-m", "voxelsight.cli"),
    ) -> None:
        ports = random.sample(PORTS, len(PORTS))  # parallel runs should not all try the first
        self.port = next(port for port in ports if not _is_listening(port))
        self.address = f"http://127.0.0.1:{self.port}"
        options = ["--port", str(self.port), "--workspace", str(workspace.root)]
        self._command = [*program, *command, *options]

    def __enter__(self) -> "Server":
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()

    def start(self) -> None:
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        deadline = time.monotonic() + _START_SECONDS
        while not _is_listening(self.port):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"{self._command} did not start.")
            time.sleep(0.02)

    def kill(self) -> None:
        """With SIGKILL: the server gets no chance to tidy up."""
        self.process.kill()
        self.process.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def percentiles(milliseconds: Sequence[float]) -> str:
    median, p95, most = np.percentile(milliseconds, [50, 95, 100])
    return f"median {median:.1f} ms, 95th percentile {p95:.1f} ms, most {most:.1f} ms"


def main() -> None:
    tasks = ("naming", "identification", "similarity")
    with simulated_study(8, tasks=tasks) as (workspace, study), Server(workspace) as server:
        print(standing_link(study.database, study.id, "shared").url(server.address), flush=True)
        server.process.wait()


if __name__ == "__main__":
    main()
