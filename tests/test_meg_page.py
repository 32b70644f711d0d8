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
    labels[labels == "1"], labels[:6] = "face**<i>x**", "other"
    path = save(tmp_path / "epochs" / "s.npz", eeg(), y=labels)
    with dashboard(browser, workspace) as researcher:
        page = researcher.page
        page.goto("/meg")
        researcher.see("Make the example")
        researcher.type("Folder or file", path.parent)
        researcher.press("Open")
        researcher.press("Clear all")
        researcher.select("Methods", "logistic")
        page.keyboard.press("Escape")
        researcher.run("Run")
        (own,) = MegDataset(path.parent, workspace).results(Decoding)
        expect(researcher.metric("AUC")).to_have_text(f"{own.auc.mean:.3f}")
        researcher.see("Decoding face**<i>x** against class 0, within-subject")
        expect(page.get_by_text("Simulated data")).to_have_count(0)
        researcher.press("Evaluate across subjects")
        researcher.see("needs 2 labelled subjects")

        default, within, *others = make_demo(workspace).results(Decoding)
        researcher.click("radio", "VAE")
        researcher.see("Simulated data: no brain was recorded")
        researcher.see("The VAE collapsed")
        researcher.click("radio", "Signals")
        expect(page.get_by_test_id("stPlotlyChart")).to_have_count(2)
        researcher.click("radio", "Maps")
        researcher.see("face less scrambled")
        researcher.click("radio", "Results")
        expect(researcher.metric("Accuracy")).to_have_text(f"{default.accuracy.mean:.3f}")
        researcher.see(f"a gap of {within.accuracy.mean - default.accuracy.mean:.3f}")
        name, content = researcher.download("All scores by subject")
        assert name == "simulated-scores.csv"
        assert len(pd.read_csv(io.BytesIO(content))) == 4 * (2 + len(others))
        assert researcher.download("Submission")[1].startswith(b"Id,Prediction,simulated\n5000,")
        expect(page).to_have_url(re.compile("result=xdawn"))
