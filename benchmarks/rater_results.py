"""Time for the dashboard to open the results of a study with 100,000 answers, in Chromium.

The clock runs until the page's last table and both its charts are there.
"""

import random
import shutil
import time
from functools import partial
from typing import Any

from playwright.sync_api import Page, sync_playwright
from rater_rig import Server, simulate_rater, simulated_study

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.studies.records import read_progress
from voxelsight.studies.schedule import Trial

N_RATERS, N_STIMULI = 1_000, 50
N_REPEATS = 3
_IS_DRAWN = """() => document.body.textContent.includes("Pixel correlation")
  && document.querySelectorAll(".js-plotly-plot:has(.bars)").length === 2"""


def guess(chance: random.Random, trial: Trial) -> Any:
    """Ratings at random. A name is right, misspelt, or any of a thousand nouns."""
    if trial.task == "similarity":
        return [chance.randint(0, 10), chance.randint(0, 10)]
    truth = str(trial.truth)
    slip = chance.randrange(len(truth))
    other = wordnet().name(chance.choice(wordnet().imagenet))
    return chance.choices([truth, truth[:slip] + truth[slip + 1 :], other], [6, 1, 3])[0]


def open_results(page: Page, address: str) -> float:
    page.goto(f"{address}/studies")
    page.get_by_text("Start a rater").wait_for()
    page.wait_for_timeout(1_000)  # a person takes a moment to find the button
    started = time.perf_counter()
    page.get_by_role("radio", name="Results").click()
    page.wait_for_function(_IS_DRAWN)
    return time.perf_counter() - started


def follow_link(page: Page, address: str) -> float:
    started = time.perf_counter()
    page.goto(f"{address}/studies?study_view=Results")
    page.wait_for_function(_IS_DRAWN)
    return time.perf_counter() - started


def main() -> None:
    with simulated_study(N_STIMULI, n_practice=0, n_catch=0) as (workspace, study):
        for seed in range(N_RATERS):
            simulate_rater(study, partial(guess, random.Random(seed)))
        print(f"{read_progress(study)[0].n_answers:,} answers; the first time follows a restart")
        for way, opening in {"by a click": open_results, "by loading its URL": follow_link}.items():
            with Server(workspace, ("app", "--no-browser")) as server, sync_playwright() as driver:
                page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                times = [opening(page, server.address) for _ in range(1 + N_REPEATS)]
            print(f"Results {way}:", ", ".join(f"{seconds:.2f} s" for seconds in times))


if __name__ == "__main__":
    main()
