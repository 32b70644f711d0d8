"""The dashboard in Chromium, as a researcher uses it."""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest
from helpers import free_port, reported, serving
from installing import install_wheel
from playwright.sync_api import expect
from rater_rig import Server
from researcher import Researcher, dashboard
from stand_ins import SimulatedStudy

from voxelsight.core.data import open_dataset
from voxelsight.core.pipeline import Analysis, list_projects
from voxelsight.studies import find_study, list_studies

CHECKOUT = Path(__file__).parents[1]


@pytest.fixture
def wheel_user(browser, workspace, tmp_path, monkeypatch):
    program = install_wheel(tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "core.py").write_text("raise SystemExit('a user file shadowed the package')")
    with dashboard(browser, workspace, program=[program]) as researcher:
        yield researcher


@pytest.mark.slow
def test_an_installed_wheel_runs_the_demo_from_first_page_to_rater_results(wheel_user, workspace):
    user, page = wheel_user, wheel_user.page
    user.see("Look around first")
    assert "Deploy" not in page.inner_text("body")  # so the shipped configuration applies
    for title in ("Subjects and ROIs", "Decoding", "Reconstruct", "Mapping", "Results"):
        user.go(title)
        user.see("No data set is open")
    user.go("Home")
    user.press("Make the demo")
    user.press("Cancel")
    user.finish_job()
    assert list_projects(workspace) == []
    user.press("Make the demo")
    page.reload()
    user.see("Making the demo")
    user.finish_job()
    user.see("40 of 40")

    (project,) = list_projects(workspace)
    subject, analysis = project.subject("sub-1"), Analysis(project, "sub-1")
    assert project.dataset.subject_names == ["sub-1", "sub-2", "sub-3"]
    assert list(subject.rois) == ["V1", "V2", "V3", "V4", "LOC", "FFA", "PPA"]
    by_split = subject.trials.groupby("split")["category"].agg(set)
    assert len(by_split["test"]) == 40 and not by_split["test"] & by_split["train"]
    assert 0.5 < analysis.decoding.open_set().mean < 0.95
    assert len(by_split["test"] - set(analysis.enhancer.generator.classes)) == 8

    user.go("Subjects and ROIs")
    user.see("Simulated data: no brain")
    for view, text in [
        ("Reliability", "even repeats"),
        ("Decoder weight", "norm"),
        ("Patterns", "z-scored"),
        ("Similarity", "side by side"),
        ("Trials", "Splits"),
    ]:
        user.click("radio", view)
        user.see(text)
    expect(page.get_by_test_id("stDataFrame")).to_contain_text("data:image/png")

    user.select("Subject", "sub-2")
    user.select("Test image", "bat")
    user.go("Decoding")
    assert page.url.endswith("/decoding?data=demo&subject=sub-2&image=bat")
    page.reload()
    user.see("bat ranks")
    expect(user.metric("2-way")).to_have_text(
        f"{Analysis(project, 'sub-2').decoding.n_way(2).mean:.3f}"
    )
    user.click("radio", "Sweep over")
    user.see("Colour starts at chance")

    user.select("Subject", "sub-1")
    user.go("Decode and enhance")
    pictures = page.get_by_test_id("stMain").locator("img")
    expect(pictures).to_have_count(4)
    before = pictures.last.get_attribute("src")
    user.see("Weak match")
    user.go("Mapping")
    user.select("Category, weakest", "bat")
    user.type("Search the generator", "owl")
    user.press("owl")
    user.see("Out of date")
    user.run("Redo")
    user.go("Decode and enhance")
    user.see("Edited")
    expect(pictures.last).not_to_have_attribute("src", before)
    user.press("Edit")
    user.see("recorded as not blind")
    user.settle()
    page.reload()
    user.see("recorded as not blind")
    page.locator(".scatterlayer .trace").nth(1).locator(".point").last.click(force=True)
    user.see("Out of date")
    user.press("Undo")
    expect(page.get_by_text("Out of date")).to_have_count(0)
    edits = analysis.enhancer.mapping.log.history()
    assert [(edit.saw_stimulus, edit.undone) for edit in edits] == [(False, False), (True, True)]

    user.go("Results")
    user.run("Add the controls")
    user.see("Control: flat grey")
    for view, text in [
        ("Scores", "decoded right"),
        ("Identification", "Identification by SSIM"),
        ("Network metrics", "Weights come once"),
        ("Export", "The responses were simulated"),
    ]:
        user.click("radio", view)
        user.see(text)
    name, content = user.download("Summary")
    summary = pd.read_csv(io.BytesIO(content)).set_index(["set", "metric"])
    assert name == "simulated-summary.csv"
    expect(user.metric("RMSE")).to_have_text(f"{summary.loc[('Enhanced', 'rmse'), 'mean']:.3f}")

    user.go("Studies")
    for title, axis in (("Demo: naming", "Accuracy"), ("Demo: similarity", "Similarity (0 to 10)")):
        user.select("Study", title)
        user.click("radio", "Run")
        user.rate_study(find_study(workspace, title))
        user.click("radio", "Results")
        user.see("Picture by picture")
        user.see(axis)
    assert all(study.n_raters == 1 and study.n_answers >= 40 for study in list_studies(workspace))
    user.go("Results")
    user.click("radio", "Export")
    assert b"Demo: similarity" in user.download("Report")[1]
    for title in ("Classification", "MEG and EEG"):
        user.go(title)
        user.see("Simulated data: no brain")
    assert reported("demo")["simulated"]


def test_real_reconstructions_are_enhanced_scored_and_rated(user, shared_data, workspace):
    user.open_data(shared_data / "god-beliy")
    user.use_exemplars(shared_data / "exemplars")
    user.see("True category: a control")
    user.run("Run this image")
    user.see("1 enhanced")
    user.run("Run all 50")
    user.see("Exemplar generator (1,000 classes")
    user.go("Results")
    assert float(user.metric("2-way Pearson").inner_text()) >= 0.83
    expect(user.page.get_by_text("Simulated")).to_have_count(0)
    for view, text in [("Identification", "Identification by SSIM"), ("Export", "Summary")]:
        user.click("radio", view)
        user.see(text)
    user.go("Mapping")
    user.select("Category, weakest", "swan")
    user.type("Search the generator", "flamingo")
    user.press("flamingo")
    user.see("Out of date")
    user.press("Undo")
    expect(user.page.get_by_text("Out of date")).to_have_count(0)
    user.go("Studies")
    user.type("Title", "Real pictures")
    user.press("Launch study")
    user.rate_study(find_study(workspace, "Real pictures"))
    user.click("radio", "Results")
    user.see("Picture by picture")
    user.click("radio", "Similarity")
    user.see("Similarity (0 to 10)")
    assert list_studies(workspace)[0].n_answers >= 100


def test_public_files_download_and_sweep_with_no_pictures(
    browser, workspace, tmp_path, monkeypatch
):
    study = SimulatedStudy(n_train=10, n_others=20, n_units=6, layers=("cnn8",))
    study.write(tmp_path / "host", n_voxels=28, n_seen=2, n_imagined=1, noise=2)
    with serving(tmp_path / "host") as address:
        monkeypatch.setenv("VOXELSIGHT_MIRROR", address)
        with dashboard(browser, workspace) as user:
            user.go("Data")
            user.click("tab", "Download")
            user.run("Download and open")
            user.see("Kamitani lab files (HDF5)")
            user.go("Decoding")
            user.run(re.compile("^Decode$"))
            assert float(user.metric("2-way").inner_text()) > 0.7
            user.click("radio", "Sweep over")
            user.run("Run the sweep")
            user.see("slr, default preset")
            expect(user.page.locator(".heatmaplayer .hm")).to_have_count(2)
            for title in ("Home", "Subjects and ROIs", "Decode and enhance", "Mapping", "Results"):
                user.go(title)
                expect(user.page.get_by_test_id("stAlertContentError")).to_have_count(0)


def test_names_stay_text_and_a_moved_data_set_is_found_again(user, plain, tmp_path):
    markup = "<img src=x> **b** [a](b) :red[c] $x$ :smile: www.example.invalid"
    (plain / "dataset.json").write_text(f'{{"name": "{markup}"}}')
    user.open_data(tmp_path / "absent")
    user.see("does not exist")
    user.open_data(plain)
    heading = user.page.get_by_role("heading", level=3).first
    assert heading.inner_text().replace("\N{WORD JOINER}", "") == markup
    assert heading.locator("a, img, strong, .katex").count() == 0
    user.go("Reconstruct")
    user.click("radio", "Import")
    user.type("Folder of pictures", plain / "stimuli")
    user.see("50 files match no stimulus")
    user.press("Import and use these 10")
    user.see("Imported.")
    user.go("Data")
    moved = shutil.move(plain, tmp_path / "elsewhere")
    user.page.reload()
    user.type("If it has moved", moved)
    user.press("Use this place")
    expect(user.metric("Imported reconstructions")).to_have_text("1")
    assert open_dataset(moved).name == markup


def test_the_server_is_private_and_a_password_guards_all_but_the_rater_pages(
    browser, workspace, monkeypatch
):
    monkeypatch.setenv("VOXELSIGHT_PASSWORD", "sésame")
    with (
        Server(workspace, ("app", "--no-browser")) as server,
        httpx.Client(base_url=server.address, trust_env=False) as client,
    ):
        with pytest.raises(httpx.ConnectError):
            client.get(f"http://127.0.0.2:{server.port}/")
        assert {client.get(path).status_code for path in ("/", "/results", "/media/a.png")} == {401}
        assert client.get("/rate/assets/runner.js").status_code == 200
        with browser.new_context(
            http_credentials={"username": "", "password": "sésame"}
        ) as context:
            user = Researcher(context.new_page())
            user.page.goto(f"{server.address}/results")
            user.see("No data set is open")
            expect(user.page.get_by_test_id("stSidebarNav").get_by_role("link")).to_have_count(11)
        guesses = [client.get("/", auth=("", "guess")).status_code for _ in range(11)]
        assert guesses == [401] * 10 + [429]


def test_streamlit_run_refuses_an_open_address_without_a_password():
    options = [f"--server.port={free_port()}", "--server.address=0.0.0.0", "--server.headless=true"]
    line = [sys.executable, "-m", "streamlit", "run", CHECKOUT / "app.py", *options]
    done = subprocess.run(line, capture_output=True, text=True, timeout=60, check=False)
    assert "without a password" in done.stderr
