"""Per-unit regressions beside fastl2lir, scikit-learn and the pseudo-inverse form of SLR.

fastl2lir needs NumPy 2.2, so it runs in an environment of its own, made on first use.
"""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np
from references import per_unit_loop, scikit_learn, simulate_recordings, sparse_with_pinv
from timing import row, timed

from voxelsight.core.decoding import FeatureDecoder

N_UNITS, N_SELECTED, N_CHECKED = 1000, 500, 10
PEER = """
import sys, time, fastl2lir, numpy as np
data = np.load(sys.argv[1])
train, features, test = data["train"], data["features"], data["test"]
start = time.perf_counter()
mean, scale = train.mean(0), train.std(0, ddof=1)
model = fastl2lir.FastL2LiR()
model.fit((train - mean) / scale, features, alpha=100, n_feat=500, dtype=np.float32)
model.predict((test - mean) / scale, dtype=np.float32)
print(time.perf_counter() - start)
"""


def install_fastl2lir(folder):
    venv.create(folder, with_pip=True)
    python = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    packages = ["numpy==2.2.*", "fastl2lir==0.11"]
    subprocess.run(
        [python, "-m", "pip", "install", "-q", *packages], check=True, capture_output=True
    )
    return python


def dense(python, folder, n_trials, n_voxels, smoothing=0.0):
    train, features, test = simulate_recordings(n_trials, n_voxels, N_UNITS, smoothing=smoothing)
    np.savez(folder / "data.npz", train=train, features=features, test=test)
    run = subprocess.run([python, "-c", PEER, folder / "data.npz"], check=True, capture_output=True)
    size = f"{n_trials:,} x {n_voxels:,}" + ", smooth voxels" * bool(smoothing)
    for label, decoder in {
        "LR": FeatureDecoder("lr"),
        "Ridge, alpha 100": FeatureDecoder("ridge", alpha=100),
        "Ridge, alpha tuned": FeatureDecoder("ridge"),
    }.items():
        repeats = 3 if n_trials < 2000 else 1
        ours, seconds = timed(lambda d=decoder: d.fit(train, features).predict(test), repeats)
        exact = per_unit_loop(
            train, features[:, :N_CHECKED], test, N_SELECTED, scikit_learn(decoder.alpha_)
        )
        error = f"within {np.abs(ours[:, :N_CHECKED] - exact).max():.0e} of float64"
        row(f"{label}, {size}", seconds, "fastl2lir", float(run.stdout), error)


def sparse(n_trials, n_voxels, n_units):
    train, features, test = simulate_recordings(n_trials, n_voxels, n_units)
    ours, seconds = timed(lambda: FeatureDecoder("slr").fit(train, features).predict(test))
    exact, peer = timed(
        lambda: per_unit_loop(train, features[:, :N_CHECKED], test, N_SELECTED, sparse_with_pinv)
    )
    worst = min(np.corrcoef(ours[:, unit], exact[:, unit])[0, 1] for unit in range(N_CHECKED))
    what = f"SLR, one unit, {n_trials:,} x {n_voxels:,}"
    row(what, seconds / n_units, "`pinv` form", peer / N_CHECKED, f"r at least {worst:.5f}")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        python = install_fastl2lir(folder / "peer")
        for size in ((1200, 4466), (1200, 4466, 1.5), (150, 4466), (6000, 12000)):
            dense(python, folder, *size)
    for size in ((1200, 4466, 1000), (150, 4466, 1000), (6000, 12000, 200)):
        sparse(*size)
