"""Real fMRI through the dashboard and the commands, held to the figures that the docs give."""

import shutil

import numpy as np
import pytest
from helpers import reported
from playwright.sync_api import expect


@pytest.fixture(autouse=True)
def shared_workspace(private_workspace, tmp_path_factory, monkeypatch):
    """So that the features of the 810 pictures are computed once."""
    monkeypatch.setenv("VOXELSIGHT_WORKSPACE", str(tmp_path_factory.getbasetemp() / "recordings"))


@pytest.mark.slow
def test_real_recordings_are_decoded_reconstructed_and_enhanced(user, shared_data):
    user.open_data(shared_data / "objects")
    user.use_exemplars(shared_data / "exemplars")
    user.run("Run this image")
    expect(user.page.get_by_test_id("stMain").locator("img")).to_have_count(4)
    user.go("Decoding")
    assert float(user.metric("2-way").inner_text()) >= 0.88
    user.open_data(shared_data / "digits")
    user.go("Decode and enhance")
    user.run("Decode and reconstruct only")
    user.go("Results")
    assert float(user.metric("Pixel correlation").inner_text()) >= 0.78


def test_objects_go_from_voxels_to_category_to_enhanced_picture(shared_data, tmp_path):
    objects, categories = shared_data / "objects", tmp_path / "categories.csv"
    first, second = reported("decode", objects)["subjects"]
    assert first["n_way"]["2"] >= 0.88 and first["n_way"]["30"] >= 0.20
    assert second["n_way"]["2"] >= 0.83
    assert (
        second["n_way_interval"]["2"][0] < second["n_way"]["2"] < second["n_way_interval"]["2"][1]
    )
    assert "from their test pictures" in first["recipe"]
    assert (
        reported("decode", objects, "--subject", "sub-1", "--out", categories)["n_way"]
        == first["n_way"]
    )
    assert reported("reconstruct", objects, "--out", tmp_path / "blurry")["n_pictures"] == 81
    options = [
        "--categories",
        categories,
        "--exemplars",
        shared_data / "exemplars",
        "--out",
        tmp_path / "sharp",
    ]
    assert len(reported("enhance", tmp_path / "blurry", *options)["pictures"]) == 81
    scores = reported("evaluate", objects / "stimuli", tmp_path / "sharp")
    assert all(
        part in scores["origin"]
        for part in ("Ridge", "decoded by ridge", "test pictures", "Exemplar generator")
    )

    shuffled = shutil.copytree(objects, tmp_path / "shuffled", copy_function=shutil.copyfile)
    for seed, subject in enumerate(("sub-1", "sub-2")):
        path = shuffled / subject / "responses.npy"
        np.save(path, np.random.default_rng(seed).permutation(np.load(path)))
    assert reported("decode", shuffled)["n_way"]["2"] == pytest.approx(0.5, abs=0.06)


def test_digits_are_reconstructed(shared_data, tmp_path):
    reported("reconstruct", shared_data / "digits", "--out", tmp_path / "out")
    scores = reported("evaluate", shared_data / "digits" / "stimuli", tmp_path / "out")
    assert (scores["n_stimuli"], scores["side"]) == (10, 28)
    assert scores["pixcorr"] >= 0.78
