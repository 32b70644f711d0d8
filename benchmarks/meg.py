"""MEG decoding beside a plain pyRiemann pipeline, on generated subjects of DecMeg2014's size.

They take 6 GB of disk and some minutes to write. ``$VOXELSIGHT_MEG_FILES`` names a folder in
which to keep them between runs. Run by itself, this file is the peer.
"""

import json
import os
import subprocess
import sys
import tempfile
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from full_size import command
from timing import row, timed

N_LABELLED, N_SUBJECTS = 16, 23


def write(folder):
    from voxelsight.core.meg import Simulation

    for number in range(1, N_SUBJECTS + 1):
        if not any(folder.glob(f"*_subject{number:02}.mat")):
            Simulation().write(folder, number, labelled=number <= N_LABELLED)


def plain_pyriemann(folder):
    """The same window, low-pass and decimation as ours, so that it has no more to work on."""
    from pyriemann.estimation import XdawnCovariances
    from pyriemann.tangentspace import TangentSpace
    from scipy.io import loadmat
    from scipy.signal import butter, sosfiltfilt
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
    from sklearn.pipeline import make_pipeline

    lowpass = butter(5, 20, fs=250, output="sos")
    signals, labels = [], []
    for path in sorted(folder.glob("train_*.mat")):
        stored = loadmat(path)
        signals.append((sosfiltfilt(lowpass, stored["X"])[..., 100::5] * 1e12).astype(np.float32))
        labels.append(stored["y"].ravel())
    subjects = np.repeat(np.arange(len(labels)), list(map(len, labels)))
    model = make_pipeline(XdawnCovariances(4), TangentSpace(), LogisticRegression(max_iter=1000))
    signals, labels = np.concatenate(signals), np.concatenate(labels)
    folds = LeaveOneGroupOut()
    return cross_val_score(model, signals, labels, groups=subjects, cv=folds, n_jobs=-1).mean()


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(os.environ.get("VOXELSIGHT_MEG_FILES") or Path(name, "data"))
        # Elsewhere, since a child's peak memory starts from its parent's.
        writer = get_context("spawn").Process(target=write, args=[folder])
        writer.start()
        writer.join()
        facts, seconds, memory = command(Path(name, "first"), "meg", folder)
        peer, peer_seconds = timed(
            lambda: subprocess.check_output([sys.executable, __file__, folder])
        )
        check = f"accuracy {facts['accuracy']:.3f} against {json.loads(peer):.3f}; {memory}"
        row("`meg`, 16 subjects left out in turn", seconds, "pyRiemann", peer_seconds, check)
        _, seconds, _ = command(Path(name, "first"), "meg", folder)
        row("`meg`, the same again", seconds)
        submit = ("--submission", Path(name, "submission.csv"))
        _, seconds, memory = command(Path(name, "first"), "meg", folder, *submit)
        row("`meg --submission`, 23 subjects", seconds, agreement=memory)


if __name__ == "__main__":
    print(plain_pyriemann(Path(sys.argv[1])))
