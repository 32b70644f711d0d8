"""Each method's quick setting on real digits and on the demo. Needs $VOXELSIGHT_TEST_DATA."""

import resource
import tempfile
from dataclasses import replace

import numpy as np
from timing import real_data, timed

from voxelsight.core.data import open_dataset
from voxelsight.core.evaluation.nway import Ranks
from voxelsight.core.evaluation.scores import pixel_scores
from voxelsight.core.pictures import read_mean_picture
from voxelsight.core.pipeline.demo import simulate_demo
from voxelsight.core.reconstruction import RECONSTRUCTORS, reconstruct_subject
from voxelsight.core.reconstruction.inversion import decode_stage
from voxelsight.core.workspace import Workspace


def many_units():
    rng = np.random.default_rng(0)
    responses = rng.standard_normal((1250, 4466), np.float32)
    features = rng.standard_normal((1200, 250, 20, 20), np.float32)
    _, seconds = timed(lambda: decode_stage(responses[:1200], features, responses[1200:]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"Decoding 100,000 units from 1,200 x 4,466: {seconds:.1f} s, peak {peak:.2f} GB\n")


def shuffled(subject):
    """The training responses dealt out at random; the test trials stay as they are."""
    responses, training = subject.responses.copy(), (subject.trials["split"] == "train").to_numpy()
    responses[training] = np.random.default_rng(0).permutation(responses[training])
    return replace(subject, responses=responses)


def score(subject, stimuli, method):
    pictures, seconds = timed(lambda: reconstruct_subject(subject, stimuli, method))
    levels = np.stack(list(pictures.values())) / 255
    truths = np.stack([read_mean_picture(stimuli[name], levels.shape[1]) for name in pictures])
    pearson = pixel_scores(truths, levels)["pearson"]
    two_way = Ranks.of(pearson, np.arange(len(pearson))).n_way(2).mean()
    return pearson.diagonal().mean(), two_way, seconds


def main():
    many_units()
    print("| Data | Method | Pixel correlation | 2-way | Time | Shuffled: correlation, 2-way |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for dataset in map(
            open_dataset, (real_data() / "digits", simulate_demo(Workspace(folder)))
        ):
            subject = dataset.subject("sub-1")
            for method in RECONSTRUCTORS.names():
                correlation, two_way, seconds = score(subject, dataset.stimuli, method)
                floor, chance, _ = score(shuffled(subject), dataset.stimuli, method)
                print(
                    f"| {dataset.name} | `{method}` | {correlation:.3f} | {two_way:.3f} | "
                    f"{seconds:.0f} s | {floor:.3f}, {chance:.2f} |",
                    flush=True,
                )
