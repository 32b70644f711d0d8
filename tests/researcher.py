"""Driving the dashboard in Chromium, as a researcher would."""

import re
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect
from rater_rig import Server, attentive

from voxelsight.studies.enrolment import read_sheet

PATIENCE = 400_000
PAUSE_OR_TRIAL = ".trial, .card > .actions > button:focus"
KEYS = {3: "3", 10: "t"}


class Researcher:
    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_timeout(250)
        self.page.wait_for_selector("[data-test-script-state=notRunning]")
        assert self.page.get_by_test_id("stException").all_inner_texts() == []

    def see(self, text, timeout=30_000):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible(
            timeout=timeout
        )

    def click(self, role, name):
        self.settle()
        self.page.get_by_role(role, name=name).first.click()
        self.settle()

    def press(self, name):
        self.settle()
        self.page.get_by_test_id("stMain").get_by_role("button", name=name).first.click()
        self.settle()

    def go(self, title):
        self.page.get_by_test_id("stSidebarNav").get_by_role(
            "link", name=re.compile(f"{title}$")
        ).click()
        expect(self.page.get_by_role("heading", level=1)).to_have_text(
            "Voxelsight" if title == "Home" else title
        )
        self.settle()

    def type(self, label, text):
        self.page.get_by_role("textbox", name=label).fill(str(text))
        self.page.keyboard.press("Tab")
        self.settle()

    def select(self, label, option):
        self.click("combobox", label)
        self.page.keyboard.type(option)
        self.click("option", option)

    def finish_job(self):
        self.page.get_by_role("button", name="Cancel").wait_for(state="detached", timeout=PATIENCE)
        self.settle()
        expect(self.page.get_by_role("button", name="Dismiss")).to_have_count(0)

    def run(self, button):
        self.page.get_by_role("button", name=button).click()
        self.page.get_by_role("button", name="Cancel").wait_for()
        self.finish_job()

    def open_data(self, path):
        self.go("Data")
        self.type("Folder or file", path)
        self.press("Open")

    def use_exemplars(self, folder):
        self.go("Decode and enhance")
        self.see("weights are not on this machine")
        self.see("about 224 MB")
        expect(self.page.get_by_role("button", name="Run all")).to_be_disabled()
        self.type("Use photographs instead", folder)
        self.press("Use the exemplar generator")

    def metric(self, label):
        return (
            self.page.get_by_test_id("stMetric")
            .filter(has_text=label)
            .first.get_by_test_id("stMetricValue")
        )

    def download(self, label):
        with self.page.expect_download() as started:
            self.press(label)
        return started.value.suggested_filename, Path(started.value.path()).read_bytes()

    def rate_study(self, study):
        """Take the selected study in its own tab, then lift the dashboard's cover."""
        with self.page.context.expect_page() as opened:
            self.click("link", "Start a rater")
        rater = opened.value
        with rater.expect_request("**/api/pictures/**") as loading:
            rater.get_by_role("button", name="I agree").click()
        token = loading.value.headers["authorization"].removeprefix("Bearer ")
        for trial in read_sheet(study.database, token).trials.values():
            while "trial" not in rater.wait_for_selector(PAUSE_OR_TRIAL).evaluate(
                "e => e.className"
            ):
                rater.keyboard.press("Enter")
            answer = attentive(trial)
            rater.keyboard.type(
                answer if trial.task == "naming" else "".join(map(KEYS.get, answer))
            )
            rater.keyboard.press("Enter")
        expect(rater.get_by_text("All your answers are saved")).to_be_visible()
        rater.close()
        self.page.get_by_text("For the researcher").click()
        self.type("to go back", "researcher")
        self.press("Go back")


@contextmanager
def dashboard(browser, workspace, **options):
    """No page may contact another host."""
    with (
        Server(workspace, ("app", "--no-browser"), **options) as server,
        browser.new_context(
            base_url=server.address,
            viewport={"width": 1440, "height": 1400},
            reduced_motion="reduce",
        ) as context,
    ):
        context.set_default_timeout(30_000)
        requested = []
        context.on("request", lambda request: requested.append(request.url))
        page = context.new_page()
        page.goto("/")
        yield Researcher(page)
        assert [
            url for url in requested if url.startswith("http") and server.address not in url
        ] == []
