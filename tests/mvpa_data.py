"""Small labelled recordings in each layout."""

import json

import h5py
import nibabel
import numpy as np

from voxelsight.core.mvpa import Volume, make_samples

CONDITIONS = ["cat", "face", "house"]
SHAPE = (6, 7, 5)
AFFINE = np.array([[-3.0, 0, 0, 9], [0, 3, 0, -50], [0, 0, 3, -20], [0, 0, 0, 1]])
ROI = np.zeros(SHAPE, np.uint8)
ROI[1:4, 2:5, 1:4] = 1


def design(rng, n_runs=4, n_conditions=3, block=1):
    labels = np.concatenate([rng.permutation(n_conditions) for _ in range(n_runs)]).repeat(block)
    return labels, np.arange(n_runs).repeat(n_conditions * block)


def noisy_samples(rng, n_features=30, effect=0.4, geometry=None, **shape):
    labels, runs = design(rng, **shape)
    signal = effect * rng.standard_normal((labels.max() + 1, n_features))[labels]
    patterns = (signal + rng.standard_normal(signal.shape)) * rng.uniform(1, 5, n_features) + 20
    return make_samples(patterns, labels, runs, geometry=geometry)


def grid(shape=SHAPE, affine=AFFINE):
    return Volume(np.arange(np.prod(shape)), affine, np.ones(shape))


def save_image(path, values, affine=AFFINE, tr=2.0):
    image = nibabel.Nifti1Image(np.asarray(values, np.float32), affine)
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = tr
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(image, path)
    return path


def series(seed=0, n_runs=4, delay=0):
    """Volumes, labels and runs. A block is 2 volumes of rest and 4 of a condition."""
    rng = np.random.default_rng(seed)
    order, runs = design(rng, n_runs)
    labels = np.array([n for at in order for n in ["rest"] * 2 + [CONDITIONS[at]] * 4])
    patterns = {name: rng.standard_normal(SHAPE) * ROI for name in CONDITIONS}
    signal = np.stack([patterns.get(label, 0 * ROI) for label in labels], axis=-1)
    volumes = 500 + np.roll(signal, delay, axis=-1) + rng.standard_normal(signal.shape)
    return volumes, labels, runs.repeat(6)


def write_labels(path, labels, runs):
    rows = "".join(f"{label} {run}\n" for label, run in zip(labels, runs, strict=True))
    path.write_text(f"labels chunks\n{rows}")
    return path


def write_haxby(root, n_subjects=1, **options):
    for number in range(1, n_subjects + 1):
        volumes, labels, runs = series(number, **options)
        folder = root / f"subj{number}"
        save_image(folder / "bold.nii.gz", volumes)
        save_image(folder / "mask4_vt.nii.gz", ROI)
        write_labels(folder / "labels.txt", labels, runs)
    return root


def write_bids(root, n_runs=4):
    """The first subject of `write_haxby`, with several events a block, 4 s before the response."""
    volumes, labels, runs = series(1, n_runs)
    for run in range(n_runs):
        stem = root / "sub-1" / "func" / f"sub-1_task-view_run-{run:02}"
        save_image(stem.with_name(f"{stem.name}_bold.nii.gz"), volumes[..., runs == run], tr=9)
        rows = [
            f"{2 * at - 4}\t0.5\t{label}\n"
            for at, label in enumerate(labels[runs == run])
            if label != "rest"
        ]
        events = stem.with_name(f"{stem.name}_events.tsv")
        events.write_text("onset\tduration\ttrial_type\n" + "".join(rows))
    (root / "task-view_bold.json").write_text(json.dumps({"RepetitionTime": 2.0}))
    return root


def write_hdf5(path, widths, n_runs=11):
    """Each array's first column holds the run's number."""
    rng = np.random.default_rng(0)
    path.parent.mkdir(parents=True, exist_ok=True)
    patterns = {key: rng.standard_normal((3, width)) for key, width in widths.items()}
    with h5py.File(path, "w") as file:
        for run in range(1, n_runs + 1):
            group = file.create_group(f"sub-1/run-{run}")
            order = rng.permutation(3).repeat(2)
            group["conditions"] = np.array(CONDITIONS, "S")[order]
            group["mean_conditions"] = np.array(CONDITIONS, "S")
            for key, pattern in patterns.items():
                rows = pattern[order] + rng.standard_normal((6, pattern.shape[1]))
                rows[:, 0] = run
                group[key] = rows
                group[f"mean_{key}"] = [rows[order == at].mean(axis=0) for at in range(3)]
    return path
