"""The Studies page in Chromium, in the real dashboard."""

import zipfile
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from rater_rig import Server, attentive, simulate_rater

from voxelsight.studies import Design, find_study, launch
from voxelsight.studies.records import read_progress

MARKUP = "<img src=x> **bold** [a](b) :red[qzx]"


@pytest.fixture
def dashboard(browser, workspace):
    with (
        Server(workspace, ("app", "--no-browser")) as server,
        browser.new_context(
            base_url=server.address, viewport={"width": 1400, "height": 1000}
        ) as context,
    ):
        context.set_default_timeout(30_000)
        page = context.new_page()
        yield page
        assert page.get_by_test_id("stException").count() == 0


def see(page, text):
    expect(page.get_by_text(text).first).to_be_visible(timeout=30_000)


def settle(page):
    page.wait_for_selector("[data-test-script-state=notRunning]")


def fill(page, label, text):
    page.get_by_role("textbox", name=label).fill(str(text))
    page.keyboard.press("Tab")


def choose(page, label):
    page.get_by_role("radio", name=label, exact=True).first.click()


def press(page, label):
    page.get_by_role("button", name=label).click()


def test_from_folders_to_a_covered_dashboard_and_back(dashboard, workspace, comparison, tmp_path):
    page = dashboard
    for version in comparison.versions:
        version.export(tmp_path / version.name)
    page.goto("/studies")
    see(page, "There are no results for the selected data yet")
    choose(page, "Picture folders")
    fill(page, "Folder of stimuli", tmp_path / "absent")
    fill(page, "Folders to compare", f"{tmp_path / 'Reconstruction'}\n{tmp_path / 'Enhanced'}")
    see(page, "is not a folder")
    fill(page, "Folder of stimuli", comparison.stimuli["stimulus-000"][0].parent)
    see(page, "Each rater gets 10 trials")
    page.get_by_text("As in the paper").click()
    see(page, "Each rater gets 6 trials")
    fill(page, "Title", "Lab study")
    press(page, "Launch study")
    see(page, "Start a rater")
    see(page, "Simulated data")
    assert not find_study(workspace, "Lab study").design.counterbalanced

    urls = []
    for _ in range(2):
        settle(page)
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="Start a rater").click()
        rater = opened.value
        press(rater, "I agree")
        press(rater, "Begin")
        assert rater.evaluate("[history.length, document.links.length, opener]") == [1, 0, None]
        urls.append(rater.url)
        rater.close()

        see(page, "A study is in progress")
        page.wait_for_url("**/studies?rater=present")
        page.reload()
        see(page, "A study is in progress")
        expect(page.get_by_text("Lab study")).to_have_count(0)
        expect(page.get_by_role("link", name="Results")).to_have_count(0)
        page.get_by_text("For the researcher").click()
        fill(page, "to go back", "researcher")
        press(page, "Go back")
        see(page, "Start a rater")
    assert urls[0] != urls[1]
    expect(page.get_by_test_id("stMetric").filter(has_text="Active")).to_contain_text("2")
    simulate_rater(find_study(workspace, "1"))
    finished = page.get_by_test_id("stMetric").filter(has_text="Finished")
    expect(finished).to_contain_text("1", timeout=30_000)  # with no click


def test_review_exclusion_results_and_export(dashboard, workspace, comparison):
    marked = replace(comparison.versions[0], name=MARKUP, origin=MARKUP)
    comparison = replace(comparison, versions=(marked, comparison.versions[1]))
    page, study = dashboard, launch(workspace, Design(title=MARKUP), comparison)
    for _ in range(4):
        simulate_rater(
            study, lambda trial: MARKUP if trial.truth == "goldfish" else attentive(trial)
        )
    page.goto("/studies?study_view=Results")
    see(page, "83.3%")
    see(page, "Doubtful names, counted as wrong until reviewed: 1")
    see(page, "awaiting review (2)")
    see(page, "Enhanced minus <img src=x> **bold** [a](b)")
    assert page.locator("img[src=x], a[href=b]").count() == 0
    expect(page.get_by_role("combobox", name="Study")).to_have_value(MARKUP)

    choose(page, "Review")
    see(page, "img src x bold a b red qzx")
    settle(page)
    expect(page.get_by_test_id("stForm")).not_to_contain_text("Enhanced")
    choose(page, "Correct")
    press(page, "Save decisions")
    see(page, "No names are here")

    choose(page, "Raters")
    page.get_by_role("combobox", name="Rater").click()
    page.get_by_role("option", name="4").click()
    fill(page, "Reason", MARKUP)
    press(page, "Save ruling")
    see(page, "Rater 4 is left out")
    assert read_progress(study)[1]["exclusion"].tolist()[3] == MARKUP

    choose(page, "Results")
    see(page, "Raters left out by a rule or a ruling: 1")
    expect(page.get_by_role("row").filter(has_text="Enhanced").first).to_contain_text("100.0%")
    choose(page, "Similarity")
    see(page, "Similarity (0 to 10)")
    with page.expect_download() as download:
        press(page, "Export data")
    assert "simulated" in download.value.suggested_filename
    assert "codebook.csv" in zipfile.ZipFile(download.value.path()).namelist()
