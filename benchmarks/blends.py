"""What each blend does to identification and to recognisability. Needs $VOXELSIGHT_TEST_DATA."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from timing import real_data

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.enhancement import EnhancementSettings, Enhancer, Task
from voxelsight.core.evaluation.scores import score_pictures
from voxelsight.core.networks import load_network, normalised, to_batch
from voxelsight.core.picture_sets import PictureSet
from voxelsight.core.pictures import find_pictures, read_picture, to_picture
from voxelsight.core.workspace import Workspace


@torch.inference_mode()
def top_5(files, classes):
    """How often ResNet-50, which no blend uses, finds the class that was drawn."""
    judge = load_network("resnet50.a1_in1k")
    scores = judge(normalised(to_batch([read_picture(file, 224) for file in files]), judge))
    fives = scores.topk(5).indices.tolist()
    return np.mean([index in five for index, five in zip(classes, fives, strict=True)])


def compare(title, workspace, exemplars, stimuli, tasks, blends):
    settings = EnhancementSettings(generator="exemplar", exemplars=str(exemplars))
    versions = {"reconstruction": [task.reconstruction for task in tasks]}
    for blend in blends:
        made = Enhancer(workspace, settings.but(blend=blend)).run(tasks)
        versions[blend] = [one.picture for one in made]
    for name, files in versions.items():
        pictures = PictureSet(name, {t.name: f for t, f in zip(tasks, files, strict=True)}, "")
        means = score_pictures(stimuli, pictures, workspace.store).summary()["means"]
        found = top_5(files, [one.match.index for one in made])
        scores = f"{means['pearson_2way']:.3f} | {means['rmse']:.3f} | {found:.2f}"
        print(f"| {title} | {name} | {scores} |", flush=True)


def simulated_reconstructions(things, folder):
    """Blur 50 photographs of ImageNet classes, and add smooth noise."""
    rng, stimuli, tasks = np.random.default_rng(0), {}, []
    table = pd.read_csv(things / "index.csv")
    for row in (
        table[table["wnid"].isin(wordnet().imagenet)].drop_duplicates("wnid")[:50].itertuples()
    ):
        noise = gaussian_filter(rng.standard_normal((112, 112, 1)), (7, 7, 0))
        levels = gaussian_filter(read_picture(things / row.file, 112) / 255, (5, 5, 0))
        path = folder / f"{row.wnid}.png"
        Image.fromarray(to_picture(0.25 + levels / 2 + 0.2 * noise / noise.std())).save(path)
        stimuli[row.wnid] = (things / row.file,)
        tasks.append(Task(row.wnid, path, [(row.wnid, None)]))
    return stimuli, tasks


def main():
    data = real_data()
    beliy = data / "god-beliy"
    tasks = [
        Task(name, beliy / "reconstructions" / f"{name}.png", [(category, None)])
        for name, category in pd.read_csv(beliy / "categories.csv").to_numpy()
    ]
    print("| Data | Pictures | 2-way Pearson | RMSE | Top-5 |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        workspace, exemplars = Workspace(folder), data / "exemplars"
        real = find_pictures(beliy / "stimuli")
        compare("Beliy et al.", workspace, exemplars, real, tasks, ["none", "paper", "layout"])
        simulated = simulated_reconstructions(data / "things", Path(folder))
        compare("Simulated", workspace, exemplars, *simulated, ["layout"])
