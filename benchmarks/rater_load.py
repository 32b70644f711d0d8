"""Many raters at once against ``voxelsight collect`` on loopback, and what a crash loses.

Each simulated browser does what the runner does: it joins, loads pictures up to 30 trials ahead
over four connections, and sends each answer until it is acknowledged.
"""

import asyncio
import random
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from rater_rig import Server, answer, percentiles, simulated_study
from sqlalchemy import select

from voxelsight.studies import Study, schema
from voxelsight.studies.database import reading
from voxelsight.studies.links import new_token, standing_link

FIRST_LEAD, LONGEST_LEAD, LANES = 6, 30, 4
_GIVE_UP_SECONDS = 60
_RATINGS_ONLY = {"tasks": ("similarity",), "n_practice": 0, "n_catch": 0}


@dataclass
class Log:
    """What the raters saw: each acknowledged pair of ratings by trial, and how long it took."""

    acknowledged: dict[int, list[int]] = field(default_factory=dict)
    waits_ms: list[float] = field(default_factory=list)
    events: Counter[str] = field(default_factory=Counter)


class Browser:
    def __init__(self, http: aiohttp.ClientSession, log: Log) -> None:
        self._http, self._log = http, log
        self._headers: dict[str, str] = {}

    async def join(self, link: str) -> list[dict[str, Any]]:
        session = await self.post("join", {"link": link, "seat": new_token(), "consent": True})
        self._headers = {"Authorization": f"Bearer {session['token']}"}
        return list(session["trials"])

    async def post(self, path: str, body: object, timeout: float = 30) -> Any:
        """Try until the server replies. With a short ``timeout``, hang up once mid-request."""
        async with asyncio.timeout(_GIVE_UP_SECONDS):
            while True:
                try:
                    async with (
                        asyncio.timeout(timeout),
                        self._http.post(path, json=body, headers=self._headers) as response,
                    ):
                        if response.status == 429:
                            raise aiohttp.ClientConnectionError
                        response.raise_for_status()
                        return await response.json()
                except (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError, TimeoutError):
                    self._log.events["retries"] += 1
                    timeout = 30
                    await asyncio.sleep(0.2)

    async def load_pictures(self, wanted: asyncio.Queue[str]) -> None:
        while True:
            async with self._http.get(await wanted.get(), headers=self._headers) as response:
                response.raise_for_status()
                size = len(await response.read())
            self._log.events.update(pictures=1, bytes=size)

    async def rate(self, trial_id: int, ratings: list[int], timeout: float = 30) -> None:
        started = time.perf_counter()
        receipt = await self.post("answers", {"answers": [answer(trial_id, ratings)]}, timeout)
        self._log.waits_ms.append(1000 * (time.perf_counter() - started))
        if trial_id in receipt["stored"]:
            first = self._log.acknowledged.setdefault(trial_id, ratings)
            self._log.events["acknowledged twice over"] += first != ratings


def _ratings(chance: random.Random) -> list[int]:
    return [chance.randint(0, 10), chance.randint(0, 10)]


async def _steady_rater(browser: Browser, link: str, delay: float, chance: random.Random) -> None:
    await asyncio.sleep(delay)
    trials = await browser.join(link)
    wanted: asyncio.Queue[str] = asyncio.Queue()

    unloaded = list(trials)

    def look_ahead(number: int) -> None:
        while unloaded and len(trials) - len(unloaded) < number + min(
            FIRST_LEAD + number, LONGEST_LEAD
        ):
            trial = unloaded.pop(0)
            for position in range(trial["n_pictures"]):
                wanted.put_nowait(f"pictures/{trial['id']}/{position}")

    async with asyncio.TaskGroup() as group:
        lanes = [group.create_task(browser.load_pictures(wanted)) for _ in range(LANES)]
        started = time.monotonic()
        for number, trial in enumerate(trials):
            look_ahead(number)
            await asyncio.sleep(started + number + 1 - time.monotonic())
            await browser.rate(trial["id"], _ratings(chance))
        for lane in lanes:
            lane.cancel()


async def _clumsy_rater(browser: Browser, link: str, pace: float, chance: random.Random) -> None:
    for trial in await browser.join(link):
        await asyncio.sleep(chance.uniform(0, 2 * pace))
        ratings = _ratings(chance)
        mishaps = {
            "none": [(ratings, 30.0)],
            "dropped connection": [(ratings, chance.uniform(0, 0.004))],
            "double click": [(ratings, 30.0)] * 2,
            "second tab": [(ratings, 30.0), (_ratings(chance), 30.0)],
        }
        sends = chance.choice(list(mishaps.values()))
        await asyncio.gather(*(browser.rate(trial["id"], *send) for send in sends))


def _client(server: Server) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(limit=LANES + 2)
    return aiohttp.ClientSession(f"{server.address}/rate/api/", connector=connector)


def audit(study: Study, log: Log) -> dict[str, int]:
    """Set the database against what the raters were told."""
    answers, raters = schema.answers.c, schema.raters.c
    with reading(study.database) as connection:
        rows = connection.execute(select(answers.trial_id, answers.rating, answers.second_rating))
        stored = [(trial, ratings) for trial, *ratings in rows]
        n_raters = len(connection.execute(select(raters.id)).all())
    by_trial = dict(stored)
    return {
        "raters": n_raters,
        "acknowledged": len(log.acknowledged),
        "stored": len(stored),
        "lost or altered": sum(by_trial.get(t) != sent for t, sent in log.acknowledged.items()),
        "doubled": len(stored) - len(by_trial) + log.events["acknowledged twice over"],
    }


async def crowd(n_raters: int, n_trials: int, arrival_seconds: float) -> tuple[dict[str, int], Log]:
    """One answer a second from each rater."""
    log = Log()
    with (
        simulated_study(n_trials, **_RATINGS_ONLY) as (workspace, study),
        Server(workspace) as server,
    ):
        link = standing_link(study.database, study.id, "shared").token

        async def take_part(seed: int) -> None:
            chance = random.Random(seed)
            async with _client(server) as http:
                delay = chance.uniform(0, arrival_seconds)
                await _steady_rater(Browser(http, log), link, delay, chance)

        await asyncio.gather(*map(take_part, range(n_raters)))
        return audit(study, log), log


async def crashes(n_raters: int, n_trials: int, n_kills: int) -> tuple[dict[str, int], Log]:
    """Kill the server at even stages of a study whose raters double-click and lose their line."""
    log = Log()
    with (
        simulated_study(n_trials, **_RATINGS_ONLY) as (workspace, study),
        Server(workspace) as server,
    ):
        link = standing_link(study.database, study.id, "shared").token

        async def take_part(seed: int) -> None:
            async with _client(server) as http:
                await _clumsy_rater(Browser(http, log), link, 0.06, random.Random(seed))

        async def kill_repeatedly() -> None:
            for kill in range(1, n_kills + 1):
                while len(log.acknowledged) < n_raters * n_trials * kill / (n_kills + 2):
                    await asyncio.sleep(0.002)
                server.kill()
                log.events["kills"] += 1
                await asyncio.to_thread(server.start)

        await asyncio.gather(kill_repeatedly(), *map(take_part, range(n_raters)))
        return audit(study, log), log


def main() -> None:
    counts, log = asyncio.run(crowd(n_raters=300, n_trials=60, arrival_seconds=1))
    print("300 raters arriving within 1 s, each giving 60 answers, one a second:", counts)
    print(f"  acknowledgement: {percentiles(log.waits_ms)}; retries: {log.events['retries']}")
    print(f"  pictures served: {log.events['pictures']:,}, {log.events['bytes'] / 1e9:.1f} GB")
    counts, log = asyncio.run(crashes(n_raters=40, n_trials=100, n_kills=20))
    print(f"{log.events['kills']} SIGKILLs, dropped connections, double clicks, two tabs:", counts)
    print(f"  requests sent again: {log.events['retries']:,}")


if __name__ == "__main__":
    main()
