"""The simulated experiment. Only its responses are simulated; the rest is the real pipeline."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from voxelsight.core.data import demo_brain, demo_pictures
from voxelsight.core.data.plain import Description
from voxelsight.core.enhancement import EnhancementSettings
from voxelsight.core.features.sources import DEFAULT_NETWORK, stored_features
from voxelsight.core.pictures import find_pictures, read_mean_picture
from voxelsight.core.pipeline.analysis import Analysis
from voxelsight.core.pipeline.project import Project, add_project
from voxelsight.core.pipeline.settings import Settings, Sweep
from voxelsight.core.progress import Progress, silent, span, steps
from voxelsight.core.workspace import Workspace

_NOISE = {"sub-1": 1.0, "sub-2": 1.7, "sub-3": 2.5}
_N_TEST_REPEATS = 10
_TRIALS_PER_RUN = 60
_SWEEP = Sweep(
    subjects=tuple(_NOISE),
    rois=("V1", "V2", "V3", "V4", "LOC", "FFA", "PPA"),
    layers=("stage2", "stage4", "logits"),
    methods=("ridge",),
)


def make_demo(workspace: Workspace, progress: Progress = silent) -> Project:
    """Simulate the experiment in ``demo/``, unless it is there, and run every stage on it."""
    root = simulate_demo(workspace, span(progress, 0, 0.4))
    # VGG-16, the usual network for style transfer, would be a download of 553 MB.
    enhancement = EnhancementSettings(
        generator="exemplar", exemplars="demo/exemplars", style_network=DEFAULT_NETWORK
    )
    project = add_project(workspace, root, Settings(enhancement=enhancement))
    for subject, part in steps(list(_NOISE), span(progress, 0.4, 0.88)):
        Analysis(project, subject).run(progress=part)
    project.decodings.run_sweep(_SWEEP, span(progress, 0.88, 1))
    with project.editing() as record:
        record.sweep = record.sweep or _SWEEP
    return project


def simulate_demo(workspace: Workspace, progress: Progress = silent) -> Path:
    root = workspace.root / "demo"
    with FileLock(workspace.root / "demo.lock"):
        if not root.exists():
            with tempfile.TemporaryDirectory(prefix=".", dir=workspace.root) as staging:
                _simulate(Path(staging, "demo"), workspace, progress)
                Path(staging, "demo").rename(root)
    return root


def _simulate(root: Path, workspace: Workspace, progress: Progress) -> None:
    rng = np.random.default_rng(0)
    things = demo_pictures.demo_objects()
    for thing, drawing in steps(things, span(progress, 0, 0.25)):
        drawing(0, "Drawing the stimuli")
        demo_pictures.write_pictures(thing, root, rng)
    stimuli = find_pictures(root / "stimuli")
    progress(0.25, f"Loading {DEFAULT_NETWORK} (47 MB from huggingface.co, the first time)")
    features = stored_features(DEFAULT_NETWORK, stimuli, workspace.store, span(progress, 0.25, 0.9))
    upper_layers = features.narrowed(["logits"])
    levels = {name: read_mean_picture(files, demo_brain.GRID) for name, files in stimuli.items()}
    shown = pd.DataFrame(
        {
            "stimulus": name,
            "category": thing.category,
            "split": "test" if thing.is_test else "train",
        }
        for thing in things
        for name in thing.stimuli * (_N_TEST_REPEATS if thing.is_test else 1)
    )
    progress(0.9, "Simulating responses")
    for subject, noise in _NOISE.items():
        trials = shown.sample(frac=1, random_state=rng).sort_values(
            "split", ascending=False, kind="stable"
        )
        trials["run"] = np.arange(len(trials)) // _TRIALS_PER_RUN + 1
        names = trials["stimulus"].tolist()
        seen = np.stack([levels[name] for name in names])
        demo_brain.write_subject(
            root / subject, trials, seen, upper_layers.of(names).values, noise, rng
        )
    description = Description(name="Demo", simulated=True, credit=demo_pictures.CREDIT)
    (root / "dataset.json").write_text(description.model_dump_json())
