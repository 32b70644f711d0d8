"""A small simulated subject, written as a NIfTI series in MNI space with a label table."""

import json
from pathlib import Path

import numpy as np

from voxelsight.core.files import write_whole
from voxelsight.core.mvpa.geometry import Volume
from voxelsight.core.mvpa.recording import REST

CONDITIONS = ("face", "house", "cat", "chair", "shoe", "bottle")
PATCHES = ((-36, -56, -14), (36, -56, -14))
"""Where, in millimetres, the conditions differ."""

_PATCH_RADIUS, _ROI_RADIUS = 19, 30
_SHAPE, _VOXEL, _CORNER = (21, 25, 19), 7.0, (-70, -102, -50)
_BRAIN_CENTRE, _BRAIN_RADII = (0, -18, 12), (74, 90, 66)
_N_RUNS, _BLOCK, _REST = 6, 4, 1
_EFFECT = 0.33  # of the noise's standard deviation


def write_demo(folder: Path, seed: int = 0) -> Path:
    """Write the subject, unless it is there, and return the data set's folder."""
    if (folder / "dataset.json").exists():
        return folder
    rng = np.random.default_rng(seed)
    affine = np.diag([_VOXEL, _VOXEL, _VOXEL, 1])
    affine[:3, 3] = _CORNER
    grid = Volume(np.arange(np.prod(_SHAPE)), affine, np.zeros(_SHAPE))
    depth = 1 - np.linalg.norm((grid.coordinates - _BRAIN_CENTRE) / _BRAIN_RADII, axis=1)
    brain, depth = grid.keep(np.flatnonzero(depth > 0)), depth[depth > 0]
    distance = np.linalg.norm(brain.coordinates[:, None] - PATCHES, axis=2).min(axis=1)
    near = brain.coordinates[distance < _PATCH_RADIUS]
    rows = [
        (label, run)
        for run in range(1, _N_RUNS + 1)
        for name in rng.permutation(CONDITIONS)
        for label in [REST] * _REST + [str(name)] * _BLOCK
    ]
    blur = np.exp(-(np.linalg.norm(near[:, None] - near, axis=2) ** 2) / 2 / _VOXEL**2)
    patterns = {name: np.zeros(len(depth)) for name in CONDITIONS}
    for pattern in patterns.values():
        smooth = blur @ rng.standard_normal(len(near))
        pattern[distance < _PATCH_RADIUS] = _EFFECT * smooth / smooth.std()
    signals = rng.standard_normal((len(rows), len(depth)))
    signals += [patterns.get(label, 0 * depth) for label, _ in rows]
    signals = np.round(10 * signals + 600 + 400 * np.sqrt(depth))
    images = {"bold": signals, "mask_vt": 1.0 * (distance < _ROI_RADIUS)[None]}
    for name, values in images.items():
        content = brain.nifti(values, "SIMULATED", space="mni", tr=2.5)
        write_whole(folder / "simulated-1" / f"{name}.nii", content)
    table = "labels chunks\n" + "".join(f"{label} {run}\n" for label, run in rows)
    write_whole(folder / "simulated-1" / "labels.txt", table.encode())
    description = {"name": "Demo (simulated)", "simulated": True}
    write_whole(folder / "dataset.json", json.dumps(description).encode())
    return folder
