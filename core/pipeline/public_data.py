"""Fetching the public recordings, and reproducing the paper from public files alone."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from voxelsight.core.data import open_dataset, public
from voxelsight.core.decoding import DecodingSettings
from voxelsight.core.downloads import RemoteFile, download
from voxelsight.core.enhancement import EnhancementSettings, biggan
from voxelsight.core.errors import InputError
from voxelsight.core.files import write_whole
from voxelsight.core.pictures import encode_png, read_rgb
from voxelsight.core.pipeline.analysis import Analysis
from voxelsight.core.pipeline.project import Project, add_project
from voxelsight.core.pipeline.settings import Settings
from voxelsight.core.progress import Progress, silent, span, steps
from voxelsight.core.workspace import Workspace

COLLAGE = RemoteFile(
    "collage.jpeg",
    "https://raw.githubusercontent.com/WeizmannVision/ssfmri2im/"
    "13811e95fdceda3d2434d075bff10fbd96c138b1/collage.jpeg",
    1,
    "sha256:d39fd5e494f79b7f1cf1223ba30ed258df582c355e7246e5befbdd5707073bc7",
)
_RELEASE, _SUBJECT = "Generic Object Decoding", "Subject3"
_BELIY = "Beliy et al. 2019"
PAPER_FILES = (*public.files_for(_RELEASE, [_SUBJECT]), COLLAGE, biggan.WEIGHTS)
_PAIRS_ACROSS, _N_PAIRS = 5, 50
_TILE, _MARGIN, _ROW_PITCH, _COLUMN_PITCH = 112, 5, 117, 234


def release_folder(workspace: Workspace, release: str) -> Path:
    return workspace.root / "data" / re.sub(r"\W+", "-", release.lower())


def fetch_release(
    workspace: Workspace, release: str, subjects: Sequence[str], progress: Progress = silent
) -> Project:
    """Download the subjects' recordings and the feature file, and open them."""
    folder = release_folder(workspace, release)
    for file, part in steps(public.files_for(release, list(subjects)), progress):
        download(file, folder, part)
    return add_project(workspace, folder)


def reproduce_paper(
    workspace: Workspace,
    enhancement: EnhancementSettings | None = None,
    progress: Progress = silent,
) -> Project:
    """Enhance Beliy et al.'s reconstructions with the categories decoded from Subject3.

    Three result sets come out: the paper's recipe with linear and with sparse regression, and
    Voxelsight's defaults. ``enhancement`` sets what is not part of those recipes.
    """
    folder = release_folder(workspace, _RELEASE)
    for file, part in steps(PAPER_FILES, span(progress, 0, 0.2)):
        download(file, workspace.models if file is biggan.WEIGHTS else folder, part)
    _cut_collage(folder / COLLAGE.name, open_dataset(folder).subject(_SUBJECT).test_stimuli, folder)
    project = add_project(workspace, folder)
    imported = project.add_reconstructions(
        project.pair(folder / _BELIY, _SUBJECT).pictures, _SUBJECT
    )
    usual = Settings(reconstruction=imported, enhancement=enhancement or EnhancementSettings())
    as_published = [
        usual.but(
            decoding=DecodingSettings(preset="paper", method=method),
            enhancement=usual.enhancement.but(blend="paper"),
        )
        for method in ("lr", "slr")
    ]
    project.use(as_published[-1])
    for settings, part in steps([*as_published, usual], span(progress, 0.2, 1)):
        Analysis(project, _SUBJECT, settings).run(progress=part)
    return project


def _cut_collage(collage: Path, names: Sequence[str], folder: Path) -> None:
    """Each pair is a stimulus and its reconstruction, in the order of the sorted names."""
    if len(names) != _N_PAIRS:
        raise InputError(
            f"The collage shows {_N_PAIRS} test stimuli, but {_SUBJECT} in {folder} has "
            f"{len(names)}. Delete that subject's file, and try again."
        )
    pixels = np.asarray(read_rgb(collage))
    have = open_dataset(folder).stimuli  # the lab's own pictures are larger, so they stay
    for number, name in enumerate(names):
        row, column = divmod(number, _PAIRS_ACROSS)
        top, left = _MARGIN + _ROW_PITCH * row, _MARGIN + _COLUMN_PITCH * column
        stimulus, reconstruction = np.hsplit(pixels[top : top + _TILE, left : left + 2 * _TILE], 2)
        write_whole(folder / _BELIY / f"{name}.png", encode_png(reconstruction))
        if name not in have:
            write_whole(folder / "stimuli" / f"{name}.png", encode_png(stimulus))
