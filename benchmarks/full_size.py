"""A generated subject and feature file of the real sizes, through the library and the commands."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from stand_ins import SimulatedStudy
from timing import row, timed


def write(folder):
    SimulatedStudy().write(folder)


def command(workspace, *arguments):
    """Run a command afresh. Returns its JSON, its seconds, and its peak memory as text."""

    def run():
        line = [sys.executable, "-m", "voxelsight.cli", *arguments, "--workspace", workspace]
        with subprocess.Popen([*line, "--json"], stdout=subprocess.PIPE) as process:
            return json.loads(process.stdout.read()), os.wait4(process.pid, 0)[2].ru_maxrss

    (facts, kilobytes), seconds = timed(run)
    return facts, seconds, f"peak memory {kilobytes / 1e6:.2f} GB"


def identification(folder):
    from voxelsight.core.data import open_dataset
    from voxelsight.core.decoding import CategoryDecoder, FeatureDecoder
    from voxelsight.core.features import feature_source

    dataset = open_dataset(folder)
    subject, source = dataset.subject("Subject1"), feature_source(dataset, None, None)
    bank, seconds = timed(lambda: source.load(source.layers()))
    row("Reading all 13 layers", seconds)
    (fold,) = subject.folds()
    features = bank.stimuli.of(list(subject.trials["stimulus"][fold.train]))
    decoder = CategoryDecoder(FeatureDecoder("ridge", n_voxels=None))
    decoder.fit(subject.responses[fold.train], features)
    patterns = subject.responses[fold.test[:50]]
    _, seconds = timed(lambda: decoder.similarity(decoder.predict(patterns), bank.category_means))
    row("Open-set identification: 50 images, 15,372 categories, 13 layers", seconds)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, workspace = Path(name, "data"), Path(name, "workspace")
        # Elsewhere, since a child's peak memory starts from its parent's.
        writer = multiprocessing.get_context("spawn").Process(target=write, args=[folder])
        writer.start()
        writer.join()
        _, seconds, memory = command(workspace, "inspect", folder)
        row("`inspect`, full size", seconds, agreement=memory)
        for options in ([], ["--preset", "paper"], ["--preset", "paper", "--method", "slr"]):
            _, seconds, memory = command(workspace, "decode", folder, *options)
            row(f"`{' '.join(['decode', *options])}`, full size", seconds, agreement=memory)
        identification(folder)
