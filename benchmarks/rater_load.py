"""Many raters at once against ``voxelsight collect`` on loopback, and what a crash loses.

Each simulated browser does what the runner does: it joins, loads pictures up to 30 trials ahead
over four connections, and sends each answer until it is acknowledged.
"""

import asyncio
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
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


@dataclass
class Log:
    """What the raters saw: each acknowledged pair of ratings by trial, and how long it took."""

    acknowledged: dict[int, list[int]] = field(default_factory=dict)
    waits_ms: list[float] = field(default_factory=list)
    events: Counter[str] = field(default_factory=Counter)


class Browser:
    def __init__(self, http: aiohttp.ClientSession, link: str, log: Log) -> None:
        self._http, self._link, self._log = http, link, log
        self._headers: dict[str, str] = {}

    async def join(self) -> list[dict[str, Any]]:
        session = await self.post(
            "join", {"link": self._link, "seat": new_token(), "consent": True}
        )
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

    async def try_once(self, sent: object) -> tuple[int, str, float]:
        """The reply's status, its text, and the milliseconds it took."""
        body, started = {"answers": [sent]}, time.perf_counter()
        async with self._http.post("answers", json=body, headers=self._headers) as response:
            return response.status, await response.text(), 1000 * (time.perf_counter() - started)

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


class Site:
    """A similarity study behind a running server, and the log of its raters."""

    def __init__(self, study: Study, server: Server) -> None:
        self.study, self.server, self.log = study, server, Log()
        self.link = standing_link(study.database, study.id, "shared").token

    @asynccontextmanager
    async def visit(self) -> AsyncIterator[Browser]:
        address, connector = (
            f"{self.server.address}/rate/api/",
            aiohttp.TCPConnector(limit=LANES + 2),
        )
        async with aiohttp.ClientSession(address, connector=connector) as http:
            yield Browser(http, self.link, self.log)


@contextmanager
def site_with(n_trials: int) -> Iterator[Site]:
    settings = {"tasks": ("similarity",), "n_practice": 0, "n_catch": 0}
    with simulated_study(n_trials, **settings) as (workspace, study), Server(workspace) as server:
        yield Site(study, server)


async def _steady_rater(site: Site, chance: random.Random) -> None:
    await asyncio.sleep(chance.random())
    wanted: asyncio.Queue[str] = asyncio.Queue()
    async with site.visit() as browser, asyncio.TaskGroup() as group:
        trials, n_wanted, started = await browser.join(), 0, time.monotonic()
        lanes = [group.create_task(browser.load_pictures(wanted)) for _ in range(LANES)]
        for number, trial in enumerate(trials):
            for ahead in trials[n_wanted : number + min(FIRST_LEAD + number, LONGEST_LEAD)]:
                n_wanted += 1
                for position in range(ahead["n_pictures"]):
                    wanted.put_nowait(f"pictures/{ahead['id']}/{position}")
            await asyncio.sleep(started + number + 1 - time.monotonic())
            await browser.rate(trial["id"], _ratings(chance))
        for lane in lanes:
            lane.cancel()


async def _clumsy_rater(site: Site, chance: random.Random) -> None:
    async with site.visit() as browser:
        for trial in await browser.join():
            await asyncio.sleep(chance.uniform(0, 0.12))
            ratings = _ratings(chance)
            mishaps = {
                "none": [(ratings, 30.0)],
                "dropped connection": [(ratings, chance.uniform(0, 0.004))],
                "double click": [(ratings, 30.0)] * 2,
                "second tab": [(ratings, 30.0), (_ratings(chance), 30.0)],
            }
            sends = chance.choice(list(mishaps.values()))
            await asyncio.gather(*(browser.rate(trial["id"], *send) for send in sends))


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


async def crowd(n_raters: int, n_trials: int) -> tuple[dict[str, int], Log]:
    """Raters who all arrive within a second, and then answer once a second."""
    with site_with(n_trials) as site:
        await asyncio.gather(*(_steady_rater(site, random.Random(n)) for n in range(n_raters)))
        return audit(site.study, site.log), site.log


async def crashes(n_raters: int, n_trials: int, n_kills: int) -> tuple[dict[str, int], Log]:
    """Kill the server at even stages of a study whose raters double-click and lose their line."""

    async def kill_repeatedly() -> None:
        for kill in range(1, n_kills + 1):
            while len(site.log.acknowledged) < n_raters * n_trials * kill / (n_kills + 2):
                await asyncio.sleep(0.002)
            site.server.kill()
            site.log.events["kills"] += 1
            await asyncio.to_thread(site.server.start)

    with site_with(n_trials) as site:
        raters = (_clumsy_rater(site, random.Random(n)) for n in range(n_raters))
        await asyncio.gather(kill_repeatedly(), *raters)
        return audit(site.study, site.log), site.log


async def refusals(n_flood: int) -> None:
    """Print how bad requests are answered, and how a flood affects another rater."""
    with site_with(20) as site:
        async with site.visit() as sender, site.visit() as stranger, site.visit() as bystander:
            own, others = (await sender.join())[0]["id"], await bystander.join()
            attempts = {
                "bad token": (stranger, answer(own, [1, 1])),
                "another rater's trial": (sender, answer(others[0]["id"], [1, 1])),
                "rating of 11": (sender, answer(own, [11, 1])),
                "body of 1 MB": (sender, answer(own, "x" * 10**6)),
            }
            for name, (browser, sent) in attempts.items():
                status, text, milliseconds = await browser.try_once(sent)
                print(f"  {name}: {status} in {milliseconds:.1f} ms, {text}")

            async def flood() -> list[tuple[int, str, float]]:
                return [await sender.try_once(answer(own, [1, 1])) for _ in range(n_flood // LANES)]

            floods = asyncio.gather(*(flood() for _ in range(LANES)))
            for trial in others:
                await asyncio.sleep(0.05)
                await bystander.rate(trial["id"], [2, 2])
            refused = [ms for lane in await floods for status, _, ms in lane if status == 429]
            print(
                f"  flood of {n_flood:,}: {len(refused):,} refused with 429, {percentiles(refused)}"
            )
            print(f"  another rater meanwhile: {percentiles(site.log.waits_ms)}")


def main() -> None:
    counts, log = asyncio.run(crowd(n_raters=300, n_trials=60))
    print("300 raters arriving within 1 s, each giving 60 answers, one a second:", counts)
    print(f"  acknowledgement: {percentiles(log.waits_ms)}; retries: {log.events['retries']}")
    print(f"  pictures served: {log.events['pictures']:,}, {log.events['bytes'] / 1e9:.1f} GB")
    counts, log = asyncio.run(crashes(n_raters=40, n_trials=100, n_kills=20))
    print(f"{log.events['kills']} SIGKILLs, dropped connections, double clicks, two tabs:", counts)
    print(f"  requests sent again: {log.events['retries']:,}")
    print("Refusals:")
    asyncio.run(refusals(n_flood=10_000))


if __name__ == "__main__":
    main()
