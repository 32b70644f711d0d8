"""Time from a rater's answer to the next trial's pictures, in Chromium.

The clock runs from the click on Next to the first animation frame in which all three of the
next trial's pictures are in the page and loaded.
"""

import random
import shutil

from playwright.sync_api import Browser, sync_playwright
from rater_rig import Server, percentiles, simulated_study

from voxelsight.studies.links import standing_link

N_TRIALS = 100
THINKING_MS = 300
_STOPWATCH = """
window.waits = [];
addEventListener("click", (event) => {
  if (event.target.textContent !== "Next") return;
  const before = document.querySelector(".trial");
  const check = () => {
    const trial = document.querySelector(".trial");
    const loaded = [...document.images].filter((image) => image.complete && image.naturalWidth);
    if (trial === before || loaded.length < 3) requestAnimationFrame(check);
    else waits.push(performance.now() - event.timeStamp);
  };
  requestAnimationFrame(check);
}, true);
"""


def time_trials(browser: Browser, url: str, round_trip_ms: int) -> list[float]:
    chance = random.Random(0)
    with browser.new_context() as context:
        page = context.new_page()
        network = context.new_cdp_session(page)
        network.send("Network.enable")
        conditions = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
        network.send("Network.emulateNetworkConditions", conditions | {"latency": round_trip_ms})
        page.add_init_script(_STOPWATCH)
        page.goto(url)
        page.get_by_role("button", name="I agree").click()
        page.get_by_role("button", name="Begin").click()
        for _ in range(N_TRIALS):
            page.wait_for_selector(".trial")
            page.keyboard.type("37")
            box = page.get_by_role("button", name="Next").bounding_box()
            assert box is not None
            page.wait_for_timeout(THINKING_MS + chance.uniform(0, 50))  # anywhere in a frame
            page.mouse.click(box["x"] + 5, box["y"] + 5)
        page.wait_for_timeout(THINKING_MS)
        request_ms = page.evaluate(
            "performance.getEntriesByType('resource').map((entry) => entry.duration)"
        )
        if min(request_ms) < round_trip_ms:
            raise RuntimeError("Chromium did not delay the requests.")
        return list(page.evaluate("waits"))


def main() -> None:
    settings = {"tasks": ("similarity",), "n_practice": 0, "n_catch": 0, "break_every": 0}
    with (
        simulated_study(N_TRIALS + 1, **settings) as (workspace, study),
        Server(workspace) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        url = standing_link(study.database, study.id, "shared").url(server.address)
        for round_trip_ms in (0, 100):
            waits = time_trials(browser, url, round_trip_ms)
            print(f"{round_trip_ms} ms added round trip, {len(waits)} trials: {percentiles(waits)}")


if __name__ == "__main__":
    main()
