import asyncio
from concurrent.futures import ThreadPoolExecutor

from rater_load import crashes, crowd


def run(coroutine):
    """In a thread of its own: once a browser test has run, Playwright's loop holds this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def test_every_acknowledged_answer_survives_kills_exactly_once(either_database):
    counts, log = run(crashes(n_raters=10, n_trials=20, n_kills=3))
    assert counts == {
        "raters": 10,
        "acknowledged": 200,
        "stored": 200,
        "lost or altered": 0,
        "doubled": 0,
    }
    assert log.events["kills"] == 3
    assert log.events["retries"] > 0


def test_a_crowd_that_starts_at_once_loses_nothing():
    counts, _ = run(crowd(n_raters=100, n_trials=2))
    assert (counts["stored"], counts["acknowledged"], counts["lost or altered"]) == (200, 200, 0)
