"""The rater's pages in Chromium, against a real ``voxelsight collect``."""

import io
import re

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect
from rater_rig import Server
from researcher import PAUSE_OR_TRIAL

from voxelsight.studies.catalogue import read_png
from voxelsight.studies.design import TASKS
from voxelsight.studies.links import add_personal_links, personal_links, standing_link
from voxelsight.studies.records import read_progress, read_records

PHONE = {"viewport": {"width": 360, "height": 660}, "has_touch": True, "is_mobile": True}
PRELOADED = """async () => {
  const loaded = () => performance.getEntries().filter((e) => /pictures/.test(e.name)).length;
  for (let i = 0; i < 500 && loaded() < 6; i++) await new Promise((go) => setTimeout(go, 20));
}"""
KEYS = {
    "naming": ["o", "w", "l", "Enter"],
    "identification": ["2"],
    "similarity": ["t", "?", "Enter"],
}
MARKUP = '<img src=x onerror="document.title=1"> **b**'


@pytest.fixture
def server(workspace):
    with Server(workspace) as running:
        yield running


@pytest.fixture
def visit(browser, server):
    """Open a link in a browser of its own. No page may throw, or contact another host."""
    contexts, faults = [], []

    def open_link(study, query="", link=None, script="", **device):
        context = browser.new_context(**device)
        contexts.append(context)
        context.set_default_timeout(15_000)
        context.add_init_script(script)
        own = (server.address, f"blob:{server.address}")
        context.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        context.on("weberror", lambda error: faults.append(error.error))
        page = context.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        link = link or standing_link(study.database, study.id, "shared")
        page.goto(link.url(server.address) + query)
        return page

    yield open_link
    for context in contexts:
        context.close()
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def begin(page):
    button(page, "I agree to take part").click()
    button(page, "Begin").click()
    return page


def name(page, *texts):
    for text in texts:
        page.get_by_label("Name").fill(text)
        page.keyboard.press("Enter")


def see(page, text):
    expect(page.get_by_text(text)).to_be_visible(timeout=15_000)


def responses(study):
    return read_records(study).judgments["response"].tolist()


def test_a_whole_study_by_keyboard(visit, make_study):
    study = make_study(*TASKS, n_practice=1, break_every=4, ask_age_and_gender=True)
    page = visit(study, "?PROLIFIC_PID=5f3a&STUDY_ID=60b1&SESSION_ID=77c2")
    see(page, "simulated data")
    page.get_by_label("Age").fill("27")
    button(page, "I agree to take part").press("Enter")
    pauses = []
    for _ in range(3 * (7 + 3)):  # each task has seven trials and three pauses
        ready = page.wait_for_selector(PAUSE_OR_TRIAL)
        assert not re.search("Enhanced|Reconstruction|stimulus-|Secret", page.content())
        task = ready.get_attribute("class").split()[-1]
        if task not in KEYS:
            pauses.append(page.locator("main h1").inner_text())
        elif task == "identification":
            page.wait_for_selector(".choice:enabled")
        for key in KEYS.get(task, ["Enter"]):
            page.keyboard.press(key)

    assert pauses[:4] == [
        "Name the picture",
        "Practice is over",
        "Take a break",
        "Find the original",
    ]
    see(page, study.design.completion_code)
    back = page.get_by_role("link", name="Return to Prolific").get_attribute("href")
    assert back.endswith(f"?cc={study.design.completion_code}")
    records = read_records(study, details=True)
    assert records.raters[["age", "gender", "prolific_pid"]].values.tolist() == [[27, None, "5f3a"]]
    by_task = dict(list(records.judgments.groupby("task")))
    assert by_task["naming"]["response"].tolist() == ["owl"] * 7
    chosen = by_task["identification"]
    assert chosen["response"].tolist() == [options[1] for options in chosen["options"]]
    assert by_task["similarity"]["rating"].tolist() == [10, None] * 7


@pytest.mark.parametrize("device", [{}, {**PHONE, "color_scheme": "dark"}], ids=["laptop", "phone"])
def test_every_screen_passes_axe(visit, make_study, device):
    study = make_study(*TASKS, n_practice=1, break_every=4, ask_age_and_gender=True)
    page, checked = visit(study, bypass_csp=True, **device), set()

    def check(screen):
        if screen not in checked:
            checked.add(screen)
            found = Axe().run(page)
            assert found.violations_count == 0, f"{screen}: {found.generate_report()}"

    see(page, "simulated data")
    check("consent")
    button(page, "I agree to take part").press("Enter")
    for _ in range(3 * (7 + 3)):
        task = page.wait_for_selector(PAUSE_OR_TRIAL).get_attribute("class").split()[-1]
        if task == "identification":
            page.wait_for_selector(".choice:enabled")
        check(task if task in KEYS else page.locator("main h1").inner_text())
        for key in KEYS.get(task, ["Enter"]):
            page.keyboard.press(key)
    see(page, "All your answers are saved")
    check("end")
    assert {*KEYS, "Take a break"} <= checked


def test_similarity_by_touch_on_a_phone(visit, make_study):
    study = make_study("similarity")
    page = begin(visit(study, **PHONE))
    for _ in range(6):
        left, right = (page.get_by_role("radiogroup").nth(side) for side in (0, 1))
        left.wait_for()
        assert page.locator(":checked").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        left.get_by_role("radio", name="0", exact=True).tap()
        expect(button(page, "Next")).to_be_disabled()
        right.get_by_role("radio", name="8").tap()
        expect(button(page, "Next")).to_be_in_viewport(ratio=1)
        button(page, "Next").tap()
    see(page, "All your answers are saved")
    judgments = read_records(study, details=True).judgments
    assert set(zip(judgments["side"], judgments["rating"], strict=True)) == {
        ("left", 0),
        ("right", 8),
    }
    assert set(judgments["viewport_width"]) == {360}


def test_the_screen_shows_the_frozen_pixels_on_the_recorded_sides(visit, make_study):
    study = make_study("similarity", picture_side=360)
    page = begin(visit(study, viewport={"width": 1400, "height": 1100}))
    page.wait_for_selector(".trial")
    pictures = sorted(page.locator("img").all(), key=lambda image: image.bounding_box()["x"])
    shown = [
        np.asarray(Image.open(io.BytesIO(image.screenshot())).convert("RGB")) for image in pictures
    ]
    with page.expect_response("**/answers"):
        page.keyboard.type("29\n")

    left, right = read_records(study).judgments.itertuples()
    versions, original = study.material.versions, study.material.stimuli[left.stimulus].picture
    digests = [versions[row.version].pictures[row.stimulus] for row in (left, right)]
    assert (left.rating, right.rating) == (2, 9)
    for screenshot, digest in zip(shown, [digests[0], original, digests[1]], strict=True):
        frozen = np.asarray(Image.open(io.BytesIO(read_png(study.database, digest))))
        crops = [screenshot[y : y + 360, x : x + 360] for y in (0, 1) for x in (0, 1)]
        assert any(np.array_equal(crop, frozen) for crop in crops)


def test_answers_outlast_a_dead_server_and_a_reload(visit, make_study, server):
    study = make_study()
    page = begin(visit(study))
    name(page, "one")
    page.evaluate(PRELOADED)
    server.kill()
    name(page, "two", "three", "four", "five", "six")
    see(page, "No connection")
    see(page, "Saving your answers")
    assert study.design.completion_code not in page.content()

    url, context = page.url, page.context
    page.close()
    server.start()
    page = context.new_page()
    page.goto(url)
    see(page, study.design.completion_code)
    assert responses(study) == ["one", "two", "three", "four", "five", "six"]


def test_lost_acknowledgements_and_pictures_are_asked_for_again(visit, make_study):
    study, seen = make_study(), set()

    def lose_first_reply(route):
        if route.request.url in seen:
            return route.continue_()
        seen.add(route.request.url)
        route.fetch()
        return route.abort()

    page = visit(study)
    button(page, "I agree to take part").wait_for()
    page.route("**/api/**", lose_first_reply)
    name(begin(page), *"abcdef")
    see(page, "All your answers are saved")
    assert len(seen) == 1 + 6 + 1
    assert responses(study) == list("abcdef")


@pytest.mark.parametrize(
    "script",
    ["", "Object.defineProperty(window, 'localStorage', {get() { throw new Error('blocked') }})"],
    ids=["storage", "no storage"],
)
def test_a_reload_resumes(visit, make_study, script):
    study = make_study()
    page = begin(visit(study, script=script))
    with page.expect_response("**/answers"):
        name(page, "a")
    page.reload()
    button(page, "Begin").click()
    see(page, "2 of 6")
    assert read_progress(study)[0].n_raters == 1


def test_a_double_click_answers_one_trial(visit, make_study):
    page = begin(visit(make_study("identification")))
    button(page, "Cannot tell").dblclick()
    see(page, "2 of 6")
    box = button(page, "Cannot tell").bounding_box()
    page.mouse.move(box["x"] + 9, box["y"] + 9)
    for count in (1, 2):  # a slow double click, whose second half finds the buttons awake
        page.wait_for_selector(".choice:enabled")
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
    see(page, "3 of 6")


def test_a_second_tab_takes_over(visit, make_study):
    study = make_study()
    first = begin(visit(study))
    name(first, "a", "b")
    second = first.context.new_page()
    second.goto(first.url)
    see(first, "Open in another tab")
    button(second, "Begin").click()
    name(second, *"cdef")
    see(second, "All your answers are saved")
    assert responses(study) == list("abcdef")


def test_on_two_devices_the_first_answer_stands(visit, make_study):
    study = make_study()
    add_personal_links(study.database, study.id, ["P01"])
    (link,) = personal_links(study.database, study.id)
    laptop = begin(visit(study, link=link))
    phone = visit(study, link=link)
    button(phone, "Begin").click()
    name(laptop, *"abcdef")
    see(laptop, "All your answers are saved")
    name(phone, "late")
    see(phone, "Your first answer stands")
    assert responses(study) == list("abcdef")


def test_time_and_focus_are_recorded_and_markup_stays_text(visit, make_study):
    study = make_study(consent=MARKUP)
    page = visit(study)
    see(page, MARKUP)
    page.clock.install(time=0)
    begin(page).wait_for_selector(".trial")
    page.clock.pause_at(600)
    name(page, "first")
    page.clock.run_for(20)
    page.clock.fast_forward(5_000)
    page.evaluate("['blur', 'focus', 'blur', 'focus'].forEach(e => dispatchEvent(new Event(e)))")
    name(page, MARKUP)
    page.clock.resume()
    name(page, "tab\there", *"abc")
    see(page, "All your answers are saved")
    judgments = read_records(study, details=True).judgments
    assert judgments["response"].tolist()[1:3] == [MARKUP, "tab here"]
    assert judgments["focus_losses"].tolist() == [0, 2, 0, 0, 0, 0]
    assert 5_000 <= judgments["response_ms"][1] <= 5_020  # by the stopped clock
    assert page.title() == "Picture study"


def test_withdrawing_erases_and_declining_records_nothing(visit, make_study):
    study = make_study()
    decliner = visit(study)
    button(decliner, "I do not agree").click()
    see(decliner, "Nothing has been recorded")

    page = begin(visit(study))
    name(page, "a", "b")
    button(page, "Withdraw").click()
    button(page, "Stay in the study").click()
    name(page, "c")
    button(page, "Withdraw").click()
    button(page, "Withdraw and erase").click()
    see(page, "You have withdrawn")
    page.reload()
    see(page, "You have withdrawn")
    summary = read_progress(study)[0]
    assert (summary.n_raters, summary.n_withdrawn, responses(study)) == (0, 1, [])


def test_a_wrong_link_is_explained_and_no_dashboard_is_served(visit, make_study, server):
    page = visit(make_study(), "x")
    see(page, "This link leads to no study")
    paths = ("", "studies", "_stcore/health")
    assert {page.request.get(f"{server.address}/{path}").status for path in paths} == {404}
