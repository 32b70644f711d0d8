"""Category decoding on real recordings of 81 objects. Needs $VOXELSIGHT_TEST_DATA."""

import tempfile

from timing import real_data

from voxelsight.core.decoding import DecodingSettings
from voxelsight.core.pipeline import add_project
from voxelsight.core.workspace import Workspace


def main():
    print("| Subject | Preset | 2-way | 30-way |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        project = add_project(Workspace(folder), real_data() / "objects")
        for subject in project.dataset.subject_names:
            for preset in ("default", "paper"):
                made = project.decodings.run(subject, DecodingSettings(preset=preset))
                print(f"| {subject} | {preset} | {made.n_way(2)} | {made.n_way(30)} |", flush=True)
