"""Small sets of epochs for the MEG tests."""

import numpy as np

from voxelsight.core.meg import Cohort, Simulation

SMALL = {"n_trials": 60, "n_sites": 8, "sfreq": 125, "tmin": -0.12, "n_times": 72, "evoked": 3}
NAMES = ["TP9", "AF7", "AF8", "TP10", "Oz"]


def simulated(n_subjects=4, **changes):
    simulation = Simulation(**{"variation": 0.5, **SMALL, **changes})
    return Cohort([simulation.recording(number) for number in range(1, n_subjects + 1)])


def eeg(seed=0, n_trials=60, sfreq=100, effect=12):
    """The keys of a clean .npz: noise in microvolts, and for class 1 a bump at 0.2 s on TP10."""
    rng = np.random.default_rng(seed)
    times = np.arange(-0.1 * sfreq, 0.5 * sfreq) / sfreq
    labels = rng.permutation(np.arange(n_trials) % 2)
    signals = rng.normal(0, 10, (n_trials, len(NAMES), len(times)))
    signals[:, 3] += effect * labels[:, None] * np.exp(-(((times - 0.2) / 0.03) ** 2))
    return {
        "X": signals.astype(np.float32),
        "y": labels,
        "run": np.arange(n_trials) * 3 // n_trials,
        "sfreq": float(sfreq),
        "tmin": -0.1,
        "ch_names": np.array(NAMES),
    }


def save(path, fields, **changes):
    """A change to None leaves the key out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **{key: value for key, value in (fields | changes).items() if value is not None})
    return path
