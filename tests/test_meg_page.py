"""The MEG page, in Chromium."""

import io
import re

import pandas as pd
from meg_files import eeg, save
from playwright.sync_api import expect

from voxelsight.core.meg import Decoding, MegDataset
from voxelsight.core.meg.tasks import make_demo


def test_a_researcher_opens_epochs_runs_a_method_and_explores_the_example(
    user, workspace, tmp_path
):
    labels = eeg()["y"].astype(str).astype("<U20")
    labels[labels == "1"], labels[:6] = "face**<i>x**", "other"
    path = save(tmp_path / "epochs" / "s.npz", eeg(), y=labels)
    page = user.page
    page.goto("/meg")
    user.see("Make the example")
    user.type("Folder or file", path.parent)
    user.press("Open")
    user.press("Clear all")
    user.select("Methods", "logistic")
    page.keyboard.press("Escape")
    user.run("Run")
    (own,) = MegDataset(path.parent, workspace).results(Decoding)
    expect(user.metric("AUC")).to_have_text(f"{own.auc.mean:.3f}")
    user.see("Decoding face**<i>x** against class 0, within-subject")
    expect(page.get_by_text("Simulated data")).to_have_count(0)
    user.press("Evaluate across subjects")
    user.see("needs 2 labelled subjects")

    default, within, *others = make_demo(workspace).results(Decoding)
    user.click("radio", "VAE")
    user.see("Simulated data: no brain was recorded")
    user.see("The VAE collapsed")
    user.click("radio", "Signals")
    expect(page.get_by_test_id("stPlotlyChart")).to_have_count(2)
    user.click("radio", "Maps")
    user.see("face less scrambled")
    user.click("radio", "Results")
    expect(user.metric("Accuracy")).to_have_text(f"{default.accuracy.mean:.3f}")
    user.see(f"a gap of {within.accuracy.mean - default.accuracy.mean:.3f}")
    name, content = user.download("All scores by subject")
    assert name == "simulated-scores.csv"
    assert len(pd.read_csv(io.BytesIO(content))) == 4 * (2 + len(others))
    assert user.download("Submission")[1].startswith(b"Id,Prediction,simulated\n5000,")
    expect(page).to_have_url(re.compile("result=xdawn"))
