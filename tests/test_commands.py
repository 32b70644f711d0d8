"""The commands on the real data, held to the figures that the docs give."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from forking import command
from helpers import blobs, free_port, refused, reported, save, serving

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.enhancement.biggan import WEIGHTS
from voxelsight.core.networks import load_network, normalised, to_batch
from voxelsight.core.pictures import read_picture, read_provenance


def test_beliys_reconstructions_score_as_published(shared_data):
    beliy = shared_data / "god-beliy"
    scores = reported("evaluate", beliy / "stimuli", beliy / "reconstructions")
    assert (scores["n_way"]["pearson"]["2"], scores["rmse"]) == pytest.approx(
        (0.837, 0.294), abs=5e-4
    )
    assert all(fact in scores["convention"] for fact in ("112 px", "sigma 1.5", "chance is 1/n"))
    assert {measure: list(ways) for measure, ways in scores["n_way"].items()} == {
        "pearson": ["2", "5", "10"],
        "ssim": ["2", "5", "10"],
    }


def test_the_layout_blend_keeps_identification_and_is_recognisable(shared_data, tmp_path):
    beliy = shared_data / "god-beliy"
    inputs = ["--categories", beliy / "categories.csv", "--exemplars", shared_data / "exemplars"]
    made = reported("enhance", beliy / "reconstructions", *inputs, "--out", tmp_path / "out")[
        "pictures"
    ]
    assert len(list((tmp_path / "out").glob("*.png"))) == 50
    scores = reported(
        "evaluate", shared_data / "god-beliy" / "stimuli", tmp_path / "out", "--metric", "resnet-50"
    )
    assert scores["n_way"]["pearson"]["2"] >= 0.83 and scores["rmse"] <= 0.294
    assert scores["means"]["ResNet-50"] > 0.7
    judge = load_network("resnet50.a1_in1k")
    with torch.inference_mode():
        pictures = to_batch([read_picture(tmp_path / "out" / f"{name}.png", 224) for name in made])
        best = judge(normalised(pictures, judge)).topk(5).indices.tolist()
    wanted = [wordnet().imagenet.index(picture["class"]) for picture in made.values()]
    assert np.mean([index in five for index, five in zip(wanted, best, strict=True)]) >= 0.85


@pytest.mark.slow
def test_the_papers_blend_loses_identification_as_the_paper_reports(shared_data, tmp_path):
    """On a quarter of the pictures; benchmarks/blends.py takes all."""
    beliy, some = shared_data / "god-beliy", tmp_path / "some"
    some.mkdir()
    for file in sorted((beliy / "reconstructions").iterdir())[::4]:
        shutil.copy(file, some)
    inputs = ["--categories", beliy / "categories.csv", "--exemplars", shared_data / "exemplars"]
    reported("enhance", some, *inputs, "--out", tmp_path / "out", "--method", "paper")
    before, scores = (reported("evaluate", beliy / "stimuli", f) for f in (some, tmp_path / "out"))
    assert scores["n_way"]["pearson"]["2"] < before["n_way"]["pearson"]["2"] - 0.1
    assert "style transfer on vgg16" in scores["origin"]


def test_inspect_and_sweep(shared_data, tmp_path):
    (subject,) = reported("inspect", shared_data / "god-format" / "Subject1.h5")["subjects"]
    assert (subject["name"], subject["n_trials"], subject["n_voxels"]) == ("Subject1", 81, 1870)
    options = ["--roi", "LOC", "--roi", "ppa", "--method", "lr", "--method", "ridge"]
    cells = reported(
        "sweep", shared_data / "god-format", *options, "--out", tmp_path / "sweep.csv"
    )["cells"]
    assert len(cells) == len(pd.read_csv(tmp_path / "sweep.csv")) == 4
    assert all(cell["2way_low"] <= cell["2way"] <= cell["2way_high"] for cell in cells)


def test_map():
    found = reported("map", "n01443537", "n01858441", "bat")
    keys = ("wnid", "index", "path")
    assert [found["n01443537"][key] for key in keys] == ["n01443537", 1, "same"]
    assert [found["n01858441"][key] for key in keys] == ["n01860187", 100, "hyponym"]
    assert found["bat"]["weak"]


@pytest.fixture
def enhancing(tmp_path, rng):
    save(tmp_path / "in" / "a.png", blobs(rng))
    (tmp_path / "c.csv").write_text("stimulus,category,simulated\na,swan,True")
    return [
        "enhance",
        tmp_path / "in",
        "--categories",
        tmp_path / "c.csv",
        "--out",
        tmp_path / "out",
    ]


def test_biggan_is_announced_then_downloaded_once(enhancing, small_biggan, tmp_path, monkeypatch):
    (tmp_path / "host").mkdir()
    shutil.copy(small_biggan[0], tmp_path / "host" / WEIGHTS.name)
    with serving(tmp_path / "host") as address:
        monkeypatch.setenv("VOXELSIGHT_MIRROR", address)
        first = command(*enhancing)
    assert f"(about 224 MB) from {address}" in first.stderr
    assert first.stdout.startswith("SIMULATED")
    assert reported(*enhancing, "--seed", 1)["generator"].startswith("BigGAN-deep")
    assert "BigGAN-deep" in read_provenance(tmp_path / "out" / "a.png").origin


def test_without_biggan_the_command_fails_and_offers_exemplars(enhancing, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXELSIGHT_MIRROR", f"http://127.0.0.1:{free_port()}")
    message = refused(*enhancing)
    assert "--exemplars" in message and "could not be downloaded" in message
    assert not (tmp_path / "out").exists()


def test_bad_input_gets_one_message(plain, tmp_path):
    assert "Choose from: V1, LOC" in refused("decode", plain, "--roi", "V9")
    assert "Choose from: ridge, lr, slr" in refused("decode", plain, "--method", "svm")
    assert "n_averaged: Input should be greater" in refused("decode", plain, "--average", 0)
    assert "is not a noun id" in refused("map", "n00000001")
    assert "holds the input pictures" in refused("reconstruct", plain, "--out", plain / "stimuli")
    assert "is not a folder" in refused("evaluate", plain / "stimuli", tmp_path / "nowhere")
    assert "without a password" in refused("app", "--host", "0.0.0.0")


def test_a_copied_stimulus_is_left_out_wherever_it_lies_under_stimuli(enhancing, tmp_path, rng):
    stimulus = blobs(rng, 64, 12)
    save(tmp_path / "images" / "test" / "other name.png", stimulus)
    save(tmp_path / "exemplars" / "swan.png", stimulus)
    save(tmp_path / "exemplars" / "goose.png", blobs(rng, 64, 12))
    made = reported(
        *enhancing, "--exemplars", tmp_path / "exemplars", "--stimuli", tmp_path / "images"
    )
    assert made["pictures"]["a"]["class"] == "n01855672"
    assert "copies of stimuli: swan.png" in made["notes"][-1]
