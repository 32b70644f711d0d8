"""Pages in Chromium, and commands, on the demo and on ten times the paper's size.

``python benchmarks/interface.py FOLDER`` keeps both workspaces there, for use the next time.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import sync_playwright
from rater_rig import Server
from timing import row, timed

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.enhancement import EnhancementSettings
from voxelsight.core.pictures import resize
from voxelsight.core.pipeline import Analysis, Settings, add_project
from voxelsight.core.pipeline.result_sets import analyses_run, result_sets
from voxelsight.core.report.tables import Scoreboard
from voxelsight.core.workspace import Workspace

N_TRAIN, N_TEST, N_VOXELS, N_SUBJECTS, N_SETS = 1200, 500, 4466, 10, 20
# In the page itself: from a click until the run of the script that it started has ended.
CLICK = """(element) => new Promise((done) => {
  const app = document.querySelector("[data-test-script-state]"), start = performance.now();
  let hasRun = false;
  new MutationObserver((_, observer) => {
    if (app.dataset.testScriptState !== "notRunning") hasRun = true;
    else if (hasRun) { observer.disconnect(); done((performance.now() - start) / 1000); }
  }).observe(app, { attributes: true });
  element.click();
})"""


def command(workspace, *arguments):
    line = [sys.executable, "-m", "voxelsight.cli", *arguments]
    options = ["--workspace", workspace.root] if workspace else []
    return timed(lambda: subprocess.run([*line, *options], check=True, capture_output=True))[1]


def write_large(root):
    rng, nouns = np.random.default_rng(0), wordnet().imagenet[:650]
    coarse = rng.integers(256, size=(N_TRAIN + N_TEST, 6, 6, 3), dtype=np.uint8)
    names = [f"picture-{number}" for number in range(len(coarse))]
    categories = [*nouns[:N_TEST], *np.resize(nouns[N_TEST:], N_TRAIN)]
    for folder, stems in (("stimuli", names), ("exemplars", [f"{noun}_1" for noun in nouns])):
        (root / folder).mkdir(parents=True)
        for stem, picture in zip(stems, coarse, strict=False):
            Image.fromarray(resize(picture, 112)).save(root / folder / f"{stem}.png")
        coarse = coarse[::-1]
    splits = ["test"] * N_TEST + ["train"] * N_TRAIN
    for number in range(1, N_SUBJECTS + 1):
        (subject := root / f"sub-{number}").mkdir()
        signal = coarse.reshape(len(coarse), -1) / 768 @ rng.standard_normal((108, N_VOXELS))
        np.save(subject / "responses.npy", (signal + rng.normal(0, 3, signal.shape)).astype("f4"))
        trials = pd.DataFrame({"stimulus": names, "category": categories, "split": splits})
        trials.to_csv(subject / "trials.csv", index=False)
        voxels = pd.DataFrame(rng.normal(0, 20, (N_VOXELS, 3)), columns=list("xyz"))
        rois = np.resize(["V1", "V2", "V3", "V4", "LOC", "FFA", "PPA"], N_VOXELS)
        voxels.assign(roi=rois).to_csv(subject / "voxels.csv", index=False)
    (root / "dataset.json").write_text('{"simulated": true}')


def fill_large(workspace):
    """One set of the default blend; the rest are unblended, which is quicker to make."""
    if not (root := workspace.root / "large").exists():
        write_large(root)
    usual = EnhancementSettings(generator="exemplar", exemplars="large/exemplars")
    project = add_project(workspace, root, Settings(enhancement=usual))
    others = [usual.but(blend="none", seed=seed) for seed in range(N_SETS - 2)]
    for enhancement in [usual, *others]:
        Analysis(project, "sub-1", Settings(enhancement=enhancement)).run()
    assert len(Scoreboard(result_sets(analyses_run(project, "sub-1"))).scores) == N_SETS
    return root


def settle(page):
    page.wait_for_selector("[data-test-script-state=notRunning] h1", timeout=120_000)
    page.wait_for_timeout(700)


def clicks(page, target, n_rounds=3):
    """Each target's times, clicking through all of them again and again."""
    times = {}
    for _ in range(n_rounds):
        for element in [*target.all()[1:], target.first]:
            name = element.inner_text().splitlines()[-1]
            times.setdefault(name, []).append(element.evaluate(CLICK))
            settle(page)
    return times


def pages(browser, workspace, size):
    page, start = browser.new_page(viewport={"width": 1440, "height": 900}), time.perf_counter()
    with Server(workspace, ("app", "--no-browser")) as server:
        page.goto(server.address)
        page.get_by_text("Next step").wait_for(timeout=120_000)
        row(f"First page after start, {size}", time.perf_counter() - start)
        settle(page)
        links = page.get_by_test_id("stSidebarNav").get_by_role("link")
        found = clicks(page, links)
        links.filter(has_text="Results").click()
        settle(page)
        views = page.get_by_role("radiogroup", name="View").get_by_role("radio")
        found |= {f"Results: {view}": times for view, times in clicks(page, views).items()}
        for name, (first, *later) in found.items():
            row(f"{name}, {size}", median(later), agreement=f"{first:.2f} s the first time")
        links.filter(has_text="Reconstruct").click()
        page.get_by_text("self-supervised", exact=True).click()
        page.get_by_role("button", name="Train", exact=True).click()
        page.get_by_text("Fitting the encoder").wait_for(timeout=120_000)
        busy = []
        for title in ("Home", "Decode and enhance", "Decoding") * 2:
            busy.append(links.filter(has_text=title).evaluate(CLICK))
            page.wait_for_timeout(500)
        row(f"A click while a method trains, {size}", median(busy))
        page.get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="Cancel").wait_for(state="detached")
    page.close()


def commands(workspace, root, size):
    with tempfile.TemporaryDirectory() as name:
        out, one = Path(name), ["--subject", "sub-1"]
        for line in [
            ["inspect", root],
            ["decode", root, *one, "--out", out / "c.csv"],
            ["reconstruct", root, "--out", out / "r"],
            ["evaluate", root / "stimuli", out / "r"],
            ["report", root, "--out", out / "report.html"],
        ]:
            row(f"`{line[0]}` on stored results, {size}", command(workspace, *line))


def measure(folder):
    row("`voxelsight --help`", min(command(None, "--help") for _ in range(5)))
    demo, large = Workspace(folder / "demo"), Workspace(folder / "large")
    row("`voxelsight demo`, with ResNet-18 at hand", command(demo, "demo"))
    for workspace, size in ((demo, "demo"), (large, "large")):
        root = fill_large(large) if workspace is large else demo.root / "demo"
        with sync_playwright() as driver:
            pages(driver.chromium.launch(executable_path=shutil.which("chromium")), workspace, size)
        commands(workspace, root, size)


def main():
    with tempfile.TemporaryDirectory() as name:
        measure(Path(name))


if __name__ == "__main__":
    measure(Path(sys.argv[1]))
