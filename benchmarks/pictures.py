"""SSIM, BigGAN and the two blends, each beside its plain form."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from pytorch_pretrained_biggan import truncated_noise_sample
from references import plain_ssim, plain_style_transfer
from skimage import data
from stand_ins import write_biggan
from timing import row, timed

from voxelsight.core.enhancement import EnhancementSettings, Enhancer, Task, style_transfer
from voxelsight.core.enhancement.biggan_network import generate
from voxelsight.core.evaluation.ssim import ssim_matrix
from voxelsight.core.networks import from_batch, load_network, to_batch
from voxelsight.core.pictures import resize, square
from voxelsight.core.workspace import Workspace


def photographs(side):
    return [
        square(Image.fromarray(load()), side)
        for load in (data.chelsea, data.coffee, data.astronaut)
    ]


def blurred(picture):
    return resize(resize(picture, 12), len(picture))


def ssim(n, side):
    rng = np.random.default_rng(0)
    left, right = (
        np.stack([np.roll(photographs(side)[k % 3], rng.integers(side), 0) for k in range(n)]) / 255
        for _ in range(2)
    )
    ours, seconds = timed(lambda: ssim_matrix(left, right), 2)
    exact, peer = timed(lambda: np.array([[plain_ssim(a, b) for b in right] for a in left]))
    row(
        f"SSIM, {n} x {n} at {side} px",
        seconds,
        "scikit-image",
        peer,
        f"within {np.abs(ours - exact).max():.0e}",
    )


@torch.inference_mode()
def biggan(model, path):
    noise, label = torch.from_numpy(truncated_noise_sample(1, 128, 0.4, 0)), torch.eye(1000)[[7]]
    exact, peer = timed(lambda: from_batch((model(noise, label, 0.4) + 1) / 2), 5)
    ours, seconds = timed(lambda: generate(path, 0.4, 7, 0, 1), 5)
    levels = np.abs(ours[0].astype(int) - exact[0]).max()
    row(
        "BigGAN-deep, 256 px, random weights",
        seconds,
        "the package",
        peer,
        f"within {levels} of 255",
    )


def paper_blend(side):
    name, pictures = EnhancementSettings().style_network, photographs(side)
    network, times, losses = load_network(name), [], []
    for content, style in zip(pictures, map(blurred, pictures[1:] + pictures[:1]), strict=True):
        ours, seconds = timed(
            lambda c=content, s=style: style_transfer.transfer_style([c], [s], name)[0]
        )
        plain, peer = timed(lambda c=content, s=style: plain_style_transfer(c, s, network, 100))
        loss = style_transfer.style_loss(network, to_batch([content]), to_batch([style]))
        times.append((seconds, peer))
        losses.append([loss(to_batch([picture])).item() for picture in (ours, plain)])
    (seconds, peer), (ours, plain) = np.mean(times, axis=0), np.mean(losses, axis=0)
    row(
        f"`paper` blend, {side} px",
        seconds,
        "100 float32 L-BFGS steps",
        peer,
        f"loss {ours:.3f} against {plain:.3f}",
    )


def layout_blend(folder):
    (folder / "cats").mkdir()
    for number in range(6):
        Image.fromarray(photographs(256)[number % 3]).save(folder / "cats" / f"cat_{number}.jpg")
    Image.fromarray(blurred(photographs(256)[1])).save(folder / "blur.png")
    settings = EnhancementSettings(generator="exemplar", exemplars=str(folder / "cats"))
    enhancer = Enhancer(Workspace(folder / "workspace"), settings)
    tasks = [Task(str(n), folder / "blur.png", [("n02121620", None)]) for n in range(10)]
    _, seconds = timed(lambda: enhancer.run(tasks))
    row("`layout` blend, 256 px, six exemplars", seconds / len(tasks))


def main():
    ssim(50, 256)
    ssim(50, 64)
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "biggan.bin")
        biggan(write_biggan(path, 256), path)
        layout_blend(Path(name))
    paper_blend(112)
    paper_blend(256)
