"""The MEG page, in Chromium."""

import io
import re

import pandas as pd
from meg_files import eeg, save
from playwright.sync_api import expect
from researcher import dashboard

from voxelsight.core.meg import Decoding, MegDataset
from voxelsight.core.meg.tasks import make_demo


def test_a_researcher_opens_epochs_runs_a_method_and_explores_the_example(
    browser, workspace, tmp_path
):
    labels = eeg()["y"].astype(str).astype("<U20")
    labels[labels == "1"], labels[:6] = "**<i>face**", "button"
    path = save(tmp_path / "epochs" / "s.npz", eeg(), y=labels)
    with dashboard(browser, workspace) as researcher:
        page = researcher.page
        page.goto("/meg")
        researcher.see("Make the example")
        researcher.type("Folder or file", tmp_path / "nowhere")
        researcher.press("Open")
        researcher.see("does not exist")
        researcher.type("Folder or file", path.parent)
        researcher.press("Open")
        researcher.select("Second class", "**<i>face")
        researcher.select("First class", "0")
        researcher.press("Clear all")
        researcher.select("Methods", "logistic")
        page.keyboard.press("Escape")
        researcher.run("Run")
        (own,) = MegDataset(path.parent, workspace).results(Decoding)
        expect(researcher.metric("AUC")).to_have_text(f"{own.auc.mean:.3f}")
        researcher.see("Decoding **<i>face** against class 0, within-subject")
        expect(page.get_by_text("Simulated data")).to_have_count(0)
        researcher.press("Evaluate across subjects")
        researcher.see("needs 2 labelled subjects")

        default, within, *others = make_demo(workspace).results(Decoding)
        researcher.click("tab", "VAE")
        researcher.see("Simulated data: no brain was recorded")
        researcher.see("The VAE collapsed")
        researcher.select("VAE result", "cured")
        researcher.see("The VAE did not collapse")
        researcher.click("tab", "Signals")
        researcher.select("Sensors", "Gradiometers")
        researcher.see("shown by its length")
        expect(page.get_by_test_id("stPlotlyChart")).to_have_count(6)
        researcher.click("tab", "Results")
        expect(researcher.metric("Accuracy")).to_have_text(f"{default.accuracy.mean:.3f}")
        researcher.see(f"a gap of {within.accuracy.mean - default.accuracy.mean:.3f}")
        name, content = researcher.download("All scores by subject")
        assert name == "simulated-scores.csv"
        assert len(pd.read_csv(io.BytesIO(content))) == 4 * (2 + len(others))
        assert researcher.download("Submission")[1].startswith(b"Id,Prediction,simulated\n5000,")
        researcher.select("Result", "stacking")
        expect(page).to_have_url(re.compile("result=stacking"))
